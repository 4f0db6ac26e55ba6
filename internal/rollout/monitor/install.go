// Package monitor follows hosts until they are Ready Nodes: first through the assisted service that runs from the image,
// then, after the reboot, through Kubernetes. [Install] follows a new cluster, and [Nodes] the hosts added to a running one.
package monitor

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/pkg/status"
)

// The ids of problems that both monitors report.
const (
	serviceUnreachable = "service-unreachable"
	kubeUnreachable    = "kubernetes-unreachable"
)

// Install follows the cluster of an asset directory.
type Install struct {
	Dir     string
	State   assetdir.State
	Service *assisted.Client
	Kube    *kube.Client
	// Logger, if set, gets Wait's advice on when to remove the boot media, and its warning of a second boot.
	Logger *slog.Logger

	interval time.Duration
	now      func() time.Time
	// last is the last report from the service or from Kubernetes.
	last status.Report
	// readySince and stableSince are zero unless the cluster is ready, or no operator progresses.
	readySince, stableSince time.Time
	// unregisteredSince is zero unless the service has no cluster.
	unregisteredSince time.Time
	settling          settling
	screens           map[netip.Addr]screen
	lacksConsole      bool
	// isUnsaved is set while State.Rollout is ahead of the directory.
	isUnsaved bool
	// logged has the keys of the advice that was logged.
	logged map[string]bool
}

// ErrNoImage is the failure to follow the install of a directory that has built no image.
var ErrNoImage = errors.New("no image was built")

// ReadState returns the state of a directory that has built an image.
func ReadState(dir string) (assetdir.State, error) {
	state, err := assetdir.ReadState(dir)
	if err != nil {
		return state, err
	}
	if state.Identity == nil || !state.Install.RendezvousIP.IsValid() {
		return state, hint.Errorf("%w in %s", ErrNoImage, dir).
			WithHint("use the %s of `bareboot agent create image`, or run that first", option.Dir)
	}
	return state, nil
}

// NewInstall returns a monitor for the image that was last built in a directory.
func NewInstall(dir string, logger *slog.Logger) (*Install, error) {
	state, err := ReadState(dir)
	if err != nil {
		return nil, err
	}
	client, err := kube.Open(assetdir.Path(dir, assetdir.KubeconfigFile))
	if err != nil {
		return nil, hint.Wrap(err, "`bareboot agent create image` writes it again")
	}
	completeFromFiles(dir, &state)
	id, install := state.Identity, state.Install
	service := assisted.NewClient(install.RendezvousIP, install.Version, id.InfraEnvID, id.Tokens)
	service.Logger, client.Logger = logger, logger
	return &Install{
		Dir: dir, State: state, Service: service, Kube: client, Logger: logger,
		interval: pollInterval, now: time.Now, logged: map[string]bool{},
	}, nil
}

// The console's route can appear a little after the cluster is installed.
const consoleTimeout = 2 * time.Minute

// Wait polls until the cluster reaches a phase, fails, or the context ends. A failure or a timeout is a *status.Error.
// onPoll is called after each poll, and its error also ends the wait.
func (m *Install) Wait(ctx context.Context, goal status.Phase, onPoll func(Poll) error) (status.Report, error) {
	var installedAt time.Time
	isDone := func(report status.Report) bool {
		if installedAt.IsZero() && report.Phase == status.Installed {
			installedAt = m.now()
		}
		expectsConsole := goal == status.Installed && report.ConsoleURL == "" && !m.lacksConsole
		awaitsConsole := expectsConsole && m.now().Sub(installedAt) < consoleTimeout && ctx.Err() == nil
		return Reaches(report.Phase, goal) && !awaitsConsole
	}
	return waitLoop{
		poll:   func(ctx context.Context) (Poll, error) { return m.Poll(ctx), nil },
		isDone: isDone,
		onReport: func(poll Poll) {
			m.advise(poll)
			m.saveProgress(ctx, poll)
		},
		interval:    m.interval,
		failureHint: "`bareboot agent gather` collects the logs. To start over, boot every host from the image again",
	}.run(ctx, onPoll)
}

// Status polls once. It saves that the install has begun, since a later command may find nothing that answers.
func (m *Install) Status(ctx context.Context) status.Report {
	poll := m.Poll(ctx)
	m.saveProgress(ctx, poll)
	return poll.Report
}

// Poll reads the service and Kubernetes once.
func (m *Install) Poll(ctx context.Context) Poll {
	m.reload()
	m.Kube.FallBackOn(m.apiAddresses())
	var view kubeView
	var kubeErr error
	var group sync.WaitGroup
	group.Go(func() { view, kubeErr = m.readKube(ctx) })
	cluster, serviceErr := m.Service.Cluster(ctx)
	var events []status.Event
	if serviceErr == nil && cluster != nil {
		events = newEvents(ctx, m.Service, cluster.ID)
	}
	group.Wait()
	if serviceErr != nil {
		cluster = nil
	}

	report := status.Report{Cluster: m.State.Identity.Cluster, Hosts: []status.Host{}}
	switch {
	case serviceErr == nil:
		m.describeService(ctx, &report, cluster)
		if kubeErr == nil && view.isBootstrapped() && report.Phase != status.Failed {
			m.describeCluster(&report, view)
		} else if problem, kind := m.kubeProblem(kubeErr); kind == netcause.DNS || kind == netcause.TLS {
			// It is normal that Kubernetes is not up yet, but waiting does not fix these.
			report.Problems = append(report.Problems, problem)
		}
		if m.isSecondBoot(cluster) {
			report.Problems = append(report.Problems, secondBoot)
		}
	case kubeErr == nil:
		m.describeNodes(&report, view.nodes)
		m.describeCluster(&report, view)
	default:
		m.describeUnreachable(ctx, &report, serviceErr, kubeErr)
	}
	if report.Phase == status.Installed {
		report.Problems = append(report.Problems, m.missingHostsProblems(report)...)
	}
	if report.Phase != status.Unreachable {
		m.last = report
	}
	report.Problems = append(report.Problems, m.apiNameProblems()...)
	snapshot := installSnapshot{install: m.State.Install, cluster: cluster, serviceErr: serviceErr, nodes: view.nodes, phase: report.Phase}
	return Poll{
		Report: report, Events: events, Observe: snapshot.observe, Nodes: GateNodes(view.nodes), ServiceErr: serviceErr, cluster: cluster,
	}
}

// newEvents returns a service's unseen events, oldest first. A later call returns those that cannot be read now.
func newEvents(ctx context.Context, service *assisted.Client, clusterID string) []status.Event {
	fresh, _ := service.NewEvents(ctx, clusterID)
	var events []status.Event
	for _, event := range fresh {
		events = append(events, status.Event{Time: event.Time, Severity: event.Severity, Message: event.Message})
	}
	slices.SortStableFunc(events, func(a, b status.Event) int { return a.Time.Compare(b.Time) })
	return events
}
