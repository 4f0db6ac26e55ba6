package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/pkg/status"
)

// A kubelet asks for its serving certificate as it starts, so the request seldom comes after Ready.
const servingCSRTimeout = 20 * time.Second

// NodesOptions says which hosts are followed into which cluster.
type NodesOptions struct {
	Client *kube.Client
	// Image describes the one that the hosts booted. It is zero if this directory built none.
	Image assetdir.Nodes
	Hosts []assetdir.HostID
	// Approve approves the hosts' CSRs, after checking them.
	Approve bool
	// ToleratesForbidden reports a Forbidden error as a problem, instead of ending the wait.
	ToleratesForbidden bool
	Logger             *slog.Logger
}

// Nodes follows added hosts from their own services to Ready.
type Nodes struct {
	options NodesOptions
	targets []*target
	// pendingEvents are those that Observe read, for Wait to pass on.
	pendingEvents []status.Event
	// earlierCSRs were there at the first poll, so they prove no reboot.
	earlierCSRs map[string]bool

	interval time.Duration
	now      func() time.Time
}

// NewNodes returns a monitor for added hosts.
func NewNodes(options NodesOptions) *Nodes {
	m := &Nodes{options: options, interval: pollInterval, now: time.Now}
	for _, host := range options.Hosts {
		m.targets = append(m.targets, newTarget(host))
	}
	return m
}

// CheckCSRAccess returns an error if the client cannot list CSRs, without which no host can be followed.
func CheckCSRAccess(ctx context.Context, client *kube.Client) error {
	return client.ReadError(csrResource, "", client.List(ctx, csrResource, new([]csr)))
}

// Wait polls until every host is Ready or has failed, or the context ends. A failure or a timeout is a *status.Error.
// onPoll is called after each poll, and its error also ends the wait.
func (m *Nodes) Wait(ctx context.Context, onPoll func(Poll) error) (status.Report, error) {
	return waitLoop{
		poll: func(ctx context.Context) (Poll, error) {
			poll, err := m.poll(ctx)
			if errors.Is(err, kube.ErrForbidden) && !m.options.ToleratesForbidden {
				return poll, err
			}
			return poll, nil // the report has the problem
		},
		isDone:      func(report status.Report) bool { return report.Phase == status.Installed },
		interval:    m.interval,
		failureHint: "`agent-gather` on the host collects its logs. To start over, boot it from the image again",
	}.run(ctx, onPoll)
}

// Observe polls once, for the rollout alone.
func (m *Nodes) Observe(ctx context.Context) rollout.Observer {
	poll, _ := m.poll(ctx)
	m.pendingEvents = poll.Events
	return poll.Observe
}

// Drop stops following a host.
func (m *Nodes) Drop(host assetdir.HostID) {
	m.targets = slices.DeleteFunc(m.targets, func(t *target) bool { return t.SharesMAC(host.MACs) })
}

// poll always returns a report. Its error is the first failure to read from Kubernetes, or to approve a CSR.
func (m *Nodes) poll(ctx context.Context) (Poll, error) {
	fresh := make([][]status.Event, len(m.targets))
	var group sync.WaitGroup
	for i, t := range m.targets {
		if t.readySince.IsZero() {
			group.Go(func() { fresh[i] = t.pollService(ctx, m.options.Image, m.options.Logger) })
		}
	}
	group.Wait()
	requests, nodes, err := m.readKube(ctx)
	name := cmp.Or(m.options.Image.Cluster, m.options.Client.Server)
	report := status.Report{Cluster: name, Phase: status.Installing, Hosts: []status.Host{}}
	if err != nil {
		report.Problems = []status.Problem{{ID: kubeUnreachable, Message: err.Error()}}
	}
	observe := m.observer(nodes, requests, err == nil)
	done := 0
	var failures []string
	for _, t := range m.targets {
		host, isDone, approveErr := m.describe(ctx, t, nodes, requests)
		err = cmp.Or(err, approveErr)
		report.Hosts = append(report.Hosts, host)
		if isDone {
			done++
		} else if host.Status == "error" || host.Status == "cancelled" {
			failures = append(failures, fmt.Sprintf("host %s: %s", host.Name, host.Info))
		}
	}
	report.Info = fmt.Sprintf("%d of %d new nodes are Ready", done, len(m.targets))
	if done == len(m.targets) {
		report.Phase = status.Installed
	} else if done+len(failures) == len(m.targets) {
		report.Phase, report.Info = status.Failed, "The install failed: "+strings.Join(failures, "; ")
	}
	events := append(m.pendingEvents, slices.Concat(fresh...)...)
	m.pendingEvents = nil
	return Poll{Report: report, Events: events, Observe: observe}, err
}

// readKube reads the Nodes last, so that a client CSR is never judged against an older list of them.
func (m *Nodes) readKube(ctx context.Context) (requests []csr, nodes []kube.Node, err error) {
	client := m.options.Client
	if err := client.List(ctx, csrResource, &requests); err != nil {
		return nil, nil, client.ReadError(csrResource, "", err)
	}
	if err := client.List(ctx, kube.Nodes, &nodes); err != nil {
		return nil, nil, client.ReadError(kube.Nodes, "", err)
	}
	return requests, nodes, nil
}

// observer gives the rollout its view of one poll.
func (m *Nodes) observer(nodes []kube.Node, requests []csr, isRead bool) rollout.Observer {
	if m.earlierCSRs == nil && isRead {
		m.earlierCSRs = map[string]bool{}
		for _, request := range requests {
			m.earlierCSRs[request.Metadata.Name] = true
		}
	}
	byMAC := map[string]rollout.Observation{}
	for _, t := range m.targets {
		isNew := func(request csr) bool {
			_, name := request.parse()
			return !m.earlierCSRs[request.Metadata.Name] && slices.Contains(t.names, name)
		}
		o := t.observed
		if !t.readySince.IsZero() {
			o = rollout.Observation{} // its service is no longer polled
		}
		o.RunsService = true
		o.HasJoined = slices.ContainsFunc(nodes, t.isNode) || slices.ContainsFunc(requests, isNew)
		for _, mac := range t.MACs {
			byMAC[mac] = o
		}
	}
	return func(host assetdir.HostID) rollout.Observation { return byMAC[host.MACs[0]] }
}

func (m *Nodes) describe(ctx context.Context, t *target, nodes []kube.Node, requests []csr) (host status.Host, isDone bool, err error) {
	host = t.seen
	if i := slices.IndexFunc(nodes, t.isNode); i >= 0 {
		host = DescribeNode(nodes[i])
	}
	host.Name, host.MACs = t.label(), t.MACs
	if host.Status == "ready" && t.readySince.IsZero() {
		t.readySince = m.now()
	}
	hasCertificate := false
	for _, each := range requests {
		request, name := each.parse()
		if !slices.Contains(t.names, name) {
			continue
		}
		if len(each.Status.Conditions) > 0 {
			hasCertificate = hasCertificate || each.isServing() && each.Status.Conditions.Is("Approved")
			continue
		}
		var node *kube.Node
		if i := slices.IndexFunc(nodes, func(n kube.Node) bool { return n.Metadata.Name == name }); i >= 0 {
			node = &nodes[i]
		}
		problem, approveErr := m.approve(ctx, each, name, each.judge(request, t, node))
		err = cmp.Or(err, approveErr)
		if problem.ID != "" {
			// A host whose kubelet runs has no service any more.
			others := slices.DeleteFunc(slices.Clone(host.Problems), func(p status.Problem) bool { return p.ID == serviceUnreachable })
			host.Problems = append(others, problem)
		}
		if host.Status == status.Missing {
			host.Status, host.Info = "joining", "Its kubelet asks to join"
		}
	}
	awaitsCertificate := m.options.Approve && !hasCertificate && m.now().Sub(t.readySince) <= servingCSRTimeout
	return host, host.Status == "ready" && !awaitsCertificate, err
}

// approve approves a pending request if it may, and otherwise returns the problem to report.
func (m *Nodes) approve(ctx context.Context, request csr, node string, objection error) (status.Problem, error) {
	name, kind := request.Metadata.Name, request.kind()
	command := "`oc adm certificate approve " + name + "`"
	problem := status.Problem{ID: "csr/" + name, Message: fmt.Sprintf("Its %s CSR %s is pending", kind, name)}
	if objection != nil {
		problem.Message = fmt.Sprintf("The %s CSR %s is not approved: %v", kind, name, objection)
		problem.Remedy = "see `oc describe csr " + name + "`, and approve it only if you know why"
		return problem, nil
	}
	if !m.options.Approve {
		problem.Remedy = fmt.Sprintf("run %s, or use %s", command, option.Approve)
		return problem, nil
	}
	err := m.options.Client.Approve(ctx, csrResource, request.Metadata)
	if apierrors.IsForbidden(err) {
		problem.Remedy = "this user may not approve it, so have an administrator run " + command
		return problem, hint.Errorf("%w to approve %s for signer %s", kube.ErrForbidden, csrResource.Plural, request.Spec.SignerName).
			WithHint("use an administrator's kubeconfig, or grant this user update on their approval, and approve on that signer")
	}
	if err != nil {
		problem.Remedy = fmt.Sprintf("approving it failed, and is tried again: %v", err)
		return problem, nil
	}
	m.options.Logger.Info(fmt.Sprintf("Approved the %s CSR %s of %s", kind, name, node))
	return status.Problem{}, nil
}
