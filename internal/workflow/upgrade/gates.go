package upgrade

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/util/suggest"
)

var (
	userConfig    = kube.ConfigMaps("openshift-config")
	managedConfig = kube.ConfigMaps("openshift-config-managed")
)

// checkGates plans the acknowledgements that the user has named. It returns the texts of the running minor release's gates.
func (r *run) checkGates(ctx context.Context) (texts []string) {
	var gates, acks kube.ConfigMap
	_, gatesErr := r.client.Get(ctx, managedConfig, "admin-gates", &gates)
	_, acksErr := r.client.Get(ctx, userConfig, "admin-acks", &acks)
	err := cmp.Or(r.client.ReadError(managedConfig, "admin-gates", gatesErr), r.client.ReadError(userConfig, "admin-acks", acksErr))
	if err != nil {
		r.about(checkGate, r.Cluster).failWith(err)
		return nil
	}
	maps.DeleteFunc(gates.Data, func(name, _ string) bool { return !strings.HasPrefix(name, "ack-"+r.running.MajorMinor()+"-") })
	names := slices.Sorted(maps.Keys(gates.Data))
	for _, name := range r.Acknowledge {
		switch {
		case len(names) == 0:
			r.about(checkGate, name).fail("the cluster has no gate for "+r.running.MajorMinor(), "leave out "+option.Acknowledge.Is(name))
		case !slices.Contains(names, name):
			r.about(checkGate, name).fail("the cluster has no such gate", suggest.Remedy(name, names))
		case !r.isMinorStep():
			r.about(checkGate, name).warn("it holds back only the next minor release, and is not acknowledged now", "")
		}
	}
	if !r.isMinorStep() {
		return nil
	}
	for _, name := range names {
		about, text := r.about(checkGate, name), oneLine(gates.Data[name])
		switch {
		case acks.Data[name] == "true":
			about.pass("it was acknowledged before")
		case slices.Contains(r.Acknowledge, name):
			about.pass("you acknowledge this: " + text)
			r.plan("Acknowledge "+name, func(ctx context.Context, isDryRun bool) error {
				return r.client.Merge(ctx, userConfig, "admin-acks", object{"data": object{name: "true"}}, isDryRun)
			})
		default:
			about.fail(text, "once you have dealt with that, use "+option.Acknowledge.Is(name))
		}
	}
	return slices.Collect(maps.Values(gates.Data))
}

func (r *run) checkUpgradeable(gateTexts []string) {
	about := r.about(checkUpgradeable, r.Cluster)
	var unmanaged []string
	for _, each := range r.before.Spec.Overrides {
		if each.Unmanaged {
			unmanaged = append(unmanaged, each.Kind+" "+each.Name)
		}
	}
	overrides := "its ClusterVersion leaves objects unmanaged: " + abridge(unmanaged)
	const removeOverrides = "remove them from spec.overrides"
	reasons := ""
	if condition := r.before.Status.Conditions.Find("Upgradeable"); condition.Status == "False" {
		reasons = withoutGates(cmp.Or(condition.Message, "it gives no reason"), gateTexts)
	}
	switch {
	case len(unmanaged) > 0 && (r.isMinorStep() || r.running.OverridesBlockPatches()):
		about.fail(withMessage(overrides, reasons), removeOverrides)
	case len(unmanaged) > 0:
		about.warn(overrides+", which are not upgraded", removeOverrides)
	case reasons == "":
		about.pass("no operator objects")
	case r.isMinorStep():
		about.fail("it is not Upgradeable: "+reasons, "deal with that first; `oc adm upgrade` shows when it has passed")
	default:
		about.warn("this patch can be installed, but the next minor release cannot: "+reasons, "")
	}
}

// withoutGates returns the other reasons in the message of Upgradeable. Only that message has them all in every release.
func withoutGates(message string, gateTexts []string) string {
	if heading, list, isList := strings.Cut(message, "\n* "); isList && strings.Contains(heading, "for multiple reasons") {
		message = list
	}
	// One gate's text may be part of another's.
	slices.SortFunc(gateTexts, func(a, b string) int { return len(b) - len(a) })
	for _, text := range gateTexts {
		message = strings.ReplaceAll(message, strings.TrimSpace(text), "")
	}
	var reasons []string
	for reason := range strings.SplitSeq(message, "\n* ") {
		if reason = oneLine(reason); reason != "" {
			reasons = append(reasons, reason)
		}
	}
	return strings.Join(reasons, "; ")
}
