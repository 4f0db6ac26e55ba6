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
	"github.com/bareboot/bareboot/pkg/status"
)

// A kubelet asks for its serving certificate as it starts, so that seldom comes after Ready.
const servingPatience = 20 * time.Second

// NodesOptions says which hosts are followed into which cluster.
type NodesOptions struct {
	Client *kube.Client
	// Image describes the one that the hosts booted. It is zero if this directory built none.
	Image assetdir.Nodes
	Hosts []assetdir.HostID
	// Approve approves the hosts' CSRs, after checking them.
	Approve bool
	// ToleratesForbidden reports a Forbidden error as a problem, where it would end the wait.
	ToleratesForbidden bool
	Logger             *slog.Logger
}

// Nodes follows added hosts from their own services to Ready.
type Nodes struct {
	options NodesOptions
	targets []*target
	// held has the events that Observe came across, for Wait to pass on.
	held []status.Event
	// earlierCSRs were there at the first look, so they prove no reboot.
	earlierCSRs map[string]bool
}

// NewNodes returns a monitor for added hosts.
func NewNodes(options NodesOptions) *Nodes {
	m := &Nodes{options: options}
	for _, host := range options.Hosts {
		m.targets = append(m.targets, newTarget(host))
	}
	return m
}

// CheckCSRAccess returns an error if the client cannot list CSRs, without which no host can be followed.
func CheckCSRAccess(ctx context.Context, client *kube.Client) error {
	return client.ReadError(signingRequests, "", client.List(ctx, signingRequests, new([]csr)))
}

// Wait looks until every host is Ready or has failed, or the context ends.
func (m *Nodes) Wait(ctx context.Context, onLook func(Poll) error) (last status.Report, err error) {
	for {
		poll, err := m.look(ctx)
		if errors.Is(err, kube.ErrForbidden) && !m.options.ToleratesForbidden {
			return last, err
		}
		if ctx.Err() == nil || last.Hosts == nil { // a look that was cut short would blame the network
			last = poll.Report
		}
		poll.Report = last
		switch err := onLook(poll); {
		case err != nil:
			return last, err
		case errors.Is(ctx.Err(), context.Canceled):
			return last, ctx.Err()
		case last.Phase == status.Installed:
			return last, nil
		case last.Phase == status.Failed:
			return last, errors.New(last.Info + "; `agent-gather` on the host collects its logs. To start over, boot it from the image again")
		case ctx.Err() != nil:
			return last, errors.New(TimeoutReason(last))
		}
		select {
		case <-ctx.Done():
		case <-time.After(2 * time.Second):
		}
	}
}

// Observe takes one look, for the rollout alone.
func (m *Nodes) Observe(ctx context.Context) rollout.Observer {
	poll, _ := m.look(ctx)
	m.held = poll.Events
	return poll.Observe
}

// Drop stops following a host.
func (m *Nodes) Drop(host assetdir.HostID) {
	m.targets = slices.DeleteFunc(m.targets, func(t *target) bool { return t.SharesMAC(host.MACs) })
}

func (m *Nodes) look(ctx context.Context) (_ Poll, err error) {
	fresh := make([][]status.Event, len(m.targets))
	var group sync.WaitGroup
	for i, t := range m.targets {
		if t.readySince.IsZero() {
			group.Go(func() { fresh[i] = t.askService(ctx, m.options.Image) })
		}
	}
	group.Wait()
	// Nodes are read last, so that a client request is never judged by an older list.
	var requests []csr
	var nodes []kube.Node
	if err = m.options.Client.ReadError(signingRequests, "", m.options.Client.List(ctx, signingRequests, &requests)); err == nil {
		err = m.options.Client.ReadError(kube.Nodes, "", m.options.Client.List(ctx, kube.Nodes, &nodes))
	}
	report := status.Report{Cluster: cmp.Or(m.options.Image.Cluster, m.options.Client.Server), Phase: status.Installing, Hosts: []status.Host{}}
	if err != nil {
		requests, report.Problems = nil, []status.Problem{{ID: "kubernetes-unreachable", Message: err.Error()}}
	}
	observe := m.observer(nodes, requests, err == nil)
	done, failures := 0, []string{}
	for _, t := range m.targets {
		host, isDone, approveErr := m.describe(ctx, t, nodes, requests)
		err, report.Hosts = cmp.Or(err, approveErr), append(report.Hosts, host)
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
	events := append(m.held, slices.Concat(fresh...)...)
	m.held = nil
	return Poll{Report: report, Events: events, Observe: observe}, err
}

// observer gives the rollout its view of one look.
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
			o = rollout.Observation{} // its service is no longer asked
		}
		o.RunsService, o.HasJoined = true, slices.ContainsFunc(nodes, t.isNode) || slices.ContainsFunc(requests, isNew)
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
	if host.Name, host.MACs = t.label(), t.MACs; host.Status == "ready" && t.readySince.IsZero() {
		t.readySince = time.Now()
	}
	hasCertificate := false
	for _, each := range requests {
		request, name := each.parse()
		if !slices.Contains(t.names, name) {
			continue
		}
		if len(each.Status.Conditions) > 0 {
			hasCertificate = hasCertificate || each.Spec.SignerName == servingSigner && each.Status.Conditions.Is("Approved")
			continue
		}
		var node *kube.Node
		if i := slices.IndexFunc(nodes, func(n kube.Node) bool { return n.Metadata.Name == name }); i >= 0 {
			node = &nodes[i]
		}
		problem, settleErr := m.settle(ctx, each, name, each.judge(request, t, node))
		if err = cmp.Or(err, settleErr); problem.ID != "" {
			host.Problems = append(slices.DeleteFunc(slices.Clone(host.Problems), func(p status.Problem) bool { return p.ID == "service-unreachable" }), problem)
		}
		if host.Status == status.Missing {
			host.Status, host.Info = "joining", "Its kubelet asks to join"
		}
	}
	return host, host.Status == "ready" && (!m.options.Approve || hasCertificate || time.Since(t.readySince) > servingPatience), err
}

// settle approves a pending request if it may, and otherwise returns what the user must know.
func (m *Nodes) settle(ctx context.Context, request csr, node string, objection error) (status.Problem, error) {
	name, kind := request.Metadata.Name, map[string]string{clientSigner: "client", servingSigner: "serving"}[request.Spec.SignerName]
	problem := status.Problem{ID: "csr/" + name, Message: fmt.Sprintf("Its %s CSR %s is pending", kind, name), Remedy: "run `oc adm certificate approve " + name + "`, or give --approve"}
	if objection != nil {
		problem.Message, problem.Remedy = fmt.Sprintf("The %s CSR %s is not approved: %v", kind, name, objection), "see `oc describe csr "+name+"`, and approve it only if you know why"
	}
	if objection != nil || !m.options.Approve {
		return problem, nil
	}
	switch err := m.options.Client.Approve(ctx, signingRequests, request.Metadata); {
	case apierrors.IsForbidden(err):
		problem.Remedy = "this user may not approve it, so have an administrator run `oc adm certificate approve " + name + "`"
		return problem, hint.Errorf("%w to approve %s for signer %s", kube.ErrForbidden, signingRequests.Plural, request.Spec.SignerName).
			WithHint("use an administrator's kubeconfig, or grant this user update on their approval, and approve on that signer")
	case err != nil:
		problem.Remedy = fmt.Sprintf("approving it failed, and is tried again: %v", err)
		return problem, nil
	}
	m.options.Logger.Info(fmt.Sprintf("Approved the %s CSR %s of %s", kind, name, node))
	return status.Problem{}, nil
}
