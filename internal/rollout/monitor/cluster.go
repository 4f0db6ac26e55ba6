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

func (m *Install) readKube(ctx context.Context) (view kubeView, err error) {
	if _, err := m.Kube.Get(ctx, kube.ConfigMaps("kube-system"), "bootstrap", &view.bootstrap); err != nil {
		return view, err
	}
	_, err = m.Kube.Get(ctx, kube.ClusterVersions, "version", &view.version)
	if view.version.Status.Conditions.Is("Available") {
		// Routes have an API server of their own, whose absence is no fault of the cluster's.
		_, _ = m.Kube.Get(ctx, consoleRoutes, "console", &view.console)
	}
	return view, errors.Join(err, m.Kube.List(ctx, kube.ClusterOperators, &view.operators), m.Kube.List(ctx, kube.Nodes, &view.nodes))
}

// DescribeNode converts a Node to a host of a report.
func DescribeNode(node kube.Node) status.Host {
	host := status.Host{Name: node.Metadata.Name, Role: node.Role(), Addresses: node.IPs()}
	if node.Status.Conditions.Is("Ready") {
		host.Status, host.Stage, host.Percent = "ready", "Done", 100
		return host
	}
	host.Status, host.Stage = "not-ready", "Joined"
	host.Info = node.Status.Conditions.Find("Ready").Message
	return host
}

func (m *Install) describeNodes(report *status.Report, nodes []kube.Node) {
	for _, node := range nodes {
		report.Hosts = append(report.Hosts, DescribeNode(node))
	}
	// A DHCP host without a name in the config cannot be recognized, so none is missing once the count is full.
	if len(nodes) < m.State.Install.HostCount {
		report.Hosts = m.withMissing(report.Hosts)
	}
	for i := range report.Hosts {
		if host := &report.Hosts[i]; host.Status == status.Missing {
			host.Info = "It has not joined yet"
		}
	}
}

var percentage = regexp.MustCompile(`(\d+)% complete`)

func (m *Install) describeCluster(report *status.Report, view kubeView) {
	conditions := view.version.Status.Conditions
	report.Problems = nil
	switch {
	case !view.isBootstrapped():
		report.Phase, report.Percent = status.Installing, m.last.Percent
		report.Info = "Kubernetes answers. Waiting for the bootstrap to end"
	case !conditions.Is("Available") || conditions.Is("Progressing") || conditions.Is("Failing"):
		report.Phase = status.Bootstrapped
		report.Info = cmp.Or(conditions.Find("Progressing").Message, "The bootstrap is complete. Waiting for the cluster's operators")
		if match := percentage.FindStringSubmatch(report.Info); match != nil {
			report.Percent, _ = strconv.Atoi(match[1])
		}
		if conditions.Is("Failing") {
			report.Problems = []status.Problem{{
				ID: "cluster-version", Message: oneLine(conditions.Find("Failing").Message),
				Remedy: "this is often temporary; if it persists, see `oc get clusteroperators`",
			}}
		}
	default:
		report.Phase, report.Percent = status.Installed, 100
		report.Info = "The cluster is installed"
		if changing := m.unsettled(view.operators); len(changing) > 0 {
			report.Phase, report.Info = status.Settling, "Waiting for operators to settle: "+strings.Join(changing, ", ")
		}
	}
	for _, operator := range view.operators {
		name, conditions := operator.Metadata.Name, operator.Status.Conditions
		if conditions.Is("Degraded") {
			report.Problems = append(report.Problems, status.Problem{
				ID: "operator/" + name, Message: "Operator " + name + " is degraded: " + oneLine(conditions.Find("Degraded").Message),
				Remedy: "this is often temporary; if it persists, see `oc describe clusteroperator " + name + "`",
			})
		}
	}
	for _, ingress := range view.console.Status.Ingress {
		if ingress.Conditions.Is("Admitted") {
			report.ConsoleURL = "https://" + cmp.Or(ingress.Host, view.console.Spec.Host)
		}
	}
	enabled := view.version.Status.Capabilities.EnabledCapabilities
	m.lacksConsole = len(enabled) > 0 && !slices.Contains(enabled, "Console")
}

// unsettled returns the operators that progress, or did within settleTime. It also measures that time itself,
// because this machine's clock may be behind the cluster's.
func (m *Install) unsettled(operators []kube.ClusterOperator) []string {
	var changing []string
	isStable := true
	for _, operator := range operators {
		progressing := operator.Status.Conditions.Find("Progressing")
		isStable = isStable && progressing.Status != "True"
		if progressing.Status == "True" || m.now().Sub(progressing.LastTransitionTime) < settleTime {
			changing = append(changing, operator.Metadata.Name)
		}
	}
	switch {
	case !isStable:
		m.stableSince = time.Time{}
	case m.stableSince.IsZero():
		m.stableSince = m.now()
	case m.now().Sub(m.stableSince) > settleTime:
		return nil
	}
	return changing
}
