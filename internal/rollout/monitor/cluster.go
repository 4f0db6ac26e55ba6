package monitor

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/pkg/status"
)

// An operator counts as settled once it has not progressed for this long.
const settleTime = 30 * time.Second

var consoleRoutes = kube.Resource{Group: "route.openshift.io", Version: "v1", Plural: "routes", Namespace: "openshift-console"}

type kubeView struct {
	bootstrap kube.ConfigMap
	version   kube.ClusterVersion
	operators []kube.ClusterOperator
	nodes     []kube.Node
	console   struct {
		Spec   struct{ Host string }
		Status struct {
			Ingress []struct {
				Host       string
				Conditions kube.Conditions
			}
		}
	}
}

func (v kubeView) isBootstrapped() bool {
	return v.bootstrap.Data["status"] == "complete" || v.version.Status.Conditions.Is("Available")
}

func (w *Install) readKube(ctx context.Context) (view kubeView, err error) {
	if _, err := w.Kube.Get(ctx, kube.ConfigMaps("kube-system"), "bootstrap", &view.bootstrap); err != nil {
		return view, err
	}
	_, err = w.Kube.Get(ctx, kube.ClusterVersions, "version", &view.version)
	if view.version.Status.Conditions.Is("Available") {
		// Routes have an API server of their own, whose absence is no fault of the cluster's.
		_, _ = w.Kube.Get(ctx, consoleRoutes, "console", &view.console)
	}
	return view, errors.Join(err, w.Kube.List(ctx, kube.ClusterOperators, &view.operators), w.Kube.List(ctx, kube.Nodes, &view.nodes))
}

// DescribeNode restates Kubernetes's view of a host.
func DescribeNode(node kube.Node) status.Host {
	host := status.Host{Name: node.Metadata.Name, Role: node.Role(), Status: "not-ready", Stage: "Joined", Addresses: node.IPs(), Info: node.Status.Conditions.Find("Ready").Message}
	if node.Status.Conditions.Is("Ready") {
		host.Status, host.Stage, host.Percent, host.Info = "ready", "Done", 100, ""
	}
	return host
}

func (w *Install) describeNodes(report *status.Report, nodes []kube.Node) {
	for _, node := range nodes {
		report.Hosts = append(report.Hosts, DescribeNode(node))
	}
	// A DHCP host without a name in the config cannot be recognised, so none is missing once the count is full.
	if len(nodes) < w.State.Install.HostCount {
		report.Hosts = w.withMissing(report.Hosts)
	}
	for i := range report.Hosts {
		if host := &report.Hosts[i]; host.Status == status.Missing {
			host.Info = "It has not joined yet"
		}
	}
}

var percentage = regexp.MustCompile(`(\d+)% complete`)

func (w *Install) describeCluster(report *status.Report, view kubeView) {
	conditions := view.version.Status.Conditions
	report.Problems = nil
	switch {
	case !view.isBootstrapped():
		report.Phase, report.Info, report.Percent = status.Installing, "Kubernetes answers. Waiting for the bootstrap to end", w.last.Percent
	case !conditions.Is("Available") || conditions.Is("Progressing") || conditions.Is("Failing"):
		report.Phase, report.Info = status.Bootstrapped, cmp.Or(conditions.Find("Progressing").Message, "The bootstrap is complete. Waiting for the cluster's operators")
		if match := percentage.FindStringSubmatch(report.Info); match != nil {
			report.Percent, _ = strconv.Atoi(match[1])
		}
		if conditions.Is("Failing") {
			report.Problems = []status.Problem{{ID: "cluster-version", Message: conditions.Find("Failing").Message, Remedy: "this often passes; if it stays, see `oc get clusteroperators`"}}
		}
	default:
		report.Phase, report.Info, report.Percent = status.Installed, "The cluster is installed", 100
		if changing := w.unsettled(view.operators); len(changing) > 0 {
			report.Phase, report.Info = status.Settling, "Waiting for operators to settle: "+strings.Join(changing, ", ")
		}
	}
	for _, operator := range view.operators {
		if name, conditions := operator.Metadata.Name, operator.Status.Conditions; conditions.Is("Degraded") {
			report.Problems = append(report.Problems, status.Problem{
				ID: "operator/" + name, Message: "Operator " + name + " is degraded: " + conditions.Find("Degraded").Message,
				Remedy: "this often passes; if it stays, see `oc describe clusteroperator " + name + "`",
			})
		}
	}
	for _, ingress := range view.console.Status.Ingress {
		if ingress.Conditions.Is("Admitted") {
			report.ConsoleURL = "https://" + cmp.Or(ingress.Host, view.console.Spec.Host)
		}
	}
	enabled := view.version.Status.Capabilities.EnabledCapabilities
	w.lacksConsole = len(enabled) > 0 && !slices.Contains(enabled, "Console")
}

// unsettled goes by the cluster's times, or by our own watch where this machine's clock is behind.
func (w *Install) unsettled(operators []kube.ClusterOperator) []string {
	var changing []string
	isCalm := true
	for _, operator := range operators {
		progressing := operator.Status.Conditions.Find("Progressing")
		isCalm = isCalm && progressing.Status != "True"
		if progressing.Status == "True" || w.now().Sub(progressing.LastTransitionTime) < settleTime {
			changing = append(changing, operator.Metadata.Name)
		}
	}
	switch {
	case !isCalm:
		w.calmSince = time.Time{}
	case w.calmSince.IsZero():
		w.calmSince = w.now()
	case w.now().Sub(w.calmSince) > settleTime:
		return nil
	}
	return changing
}
