// Package monitor follows an install: first on the rendezvous host's service,
// then, when that host reboots, in Kubernetes.
package monitor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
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

// Install looks at the cluster of an asset directory.
type Install struct {
	Dir     string
	State   assetdir.State
	Service *assisted.Client
	Kube    *kube.Client
	// Interval is the time between looks.
	Interval time.Duration
	// Logger, if set, is told by Wait when to take a stick out, and of a second boot.
	Logger *slog.Logger

	now func() time.Time
	// last is the last report from either side.
	last status.Report
	// readySince and calmSince are zero unless the cluster is ready, or no operator progresses.
	readySince, calmSince time.Time
	lacksConsole          bool
	// isUnsaved is set while State.Rollout is ahead of the directory.
	isUnsaved bool
	// said has the advice that was given.
	said map[string]bool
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
		return nil, fmt.Errorf("%w; `bareboot agent create image` writes it again", err)
	}
	id, install := state.Identity, state.Install
	service := assisted.NewClient(install.RendezvousIP, install.Version, id.InfraEnvID, id.Tokens)
	service.Logger, client.Logger = logger, logger
	return &Install{
		Logger: logger, Dir: dir, State: state, Kube: client, Interval: 2 * time.Second, now: time.Now, said: map[string]bool{},
		Service: service,
	}, nil
}

// Poll asks both sides once.
func (w *Install) Poll(ctx context.Context) Poll {
	var view kubeView
	var kubeErr error
	var group sync.WaitGroup
	group.Go(func() { view, kubeErr = w.readKube(ctx) })
	cluster, serviceErr := w.Service.Cluster(ctx)
	var events []status.Event
	if serviceErr == nil && cluster != nil {
		events = NewEvents(ctx, w.Service, cluster.ID)
	}
	group.Wait()
	if serviceErr != nil {
		cluster = nil
	}

	report := status.Report{Cluster: w.State.Identity.Cluster, Hosts: []status.Host{}}
	switch {
	case serviceErr == nil:
		w.describeService(&report, cluster)
		if kubeErr == nil && view.isBootstrapped() && report.Phase != status.Failed {
			w.describeCluster(&report, view)
		} else if problem, kind := w.kubeProblem(kubeErr); kind == netcause.DNS || kind == netcause.TLS {
			// It is normal that Kubernetes is not up yet, but these will not pass by waiting.
			report.Problems = append(report.Problems, problem)
		}
		if w.isSecondBoot(cluster) {
			report.Problems = append(report.Problems, secondBoot)
		}
	case kubeErr == nil:
		w.describeNodes(&report, view.nodes)
		w.describeCluster(&report, view)
	default:
		w.describeSilence(&report, serviceErr, kubeErr)
	}
	if report.Phase == status.Installed {
		report.Problems = append(report.Problems, w.absentHosts(report)...)
	}
	if report.Phase != status.Unreachable {
		w.last = report
	}
	sight := installSight{install: w.State.Install, cluster: cluster, serviceErr: serviceErr, nodes: view.nodes, phase: report.Phase}
	return Poll{Report: report, Events: events, Observe: sight.observe, ServiceErr: serviceErr, cluster: cluster}
}

// NewEvents returns a service's unseen events, oldest first. Those that it cannot read now come with a later call.
func NewEvents(ctx context.Context, service *assisted.Client, clusterID string) []status.Event {
	fresh, _ := service.NewEvents(ctx, clusterID)
	var events []status.Event
	for _, event := range fresh {
		events = append(events, status.Event{Time: event.Time, Severity: event.Severity, Message: event.Message})
	}
	slices.SortStableFunc(events, func(a, b status.Event) int { return a.Time.Compare(b.Time) })
	return events
}

func (w *Install) describeSilence(report *status.Report, serviceErr, kubeErr error) {
	report.Phase, report.Info = status.Unreachable, "Waiting for the rendezvous host to boot the image and start the service"
	report.Hosts = w.withMissing(nil)
	isUnderWay := w.last.Phase != "" && w.last.Phase != status.Waiting
	if isUnderWay || w.State.Rollout.HasBegun {
		report.Info = "Waiting for Kubernetes: the service is gone, as is normal once the rendezvous host reboots"
	}
	if isUnderWay {
		report.Hosts, report.Percent = w.last.Hosts, w.last.Percent
	}
	problem, _ := w.kubeProblem(kubeErr)
	report.Problems = []status.Problem{ServiceProblem(w.Service, serviceErr), problem}
}

// ServiceProblem names a service that cannot be read, and the cause.
func ServiceProblem(service *assisted.Client, err error) status.Problem {
	kind, cause := netcause.Of(err)
	remedy := map[netcause.Kind]string{
		netcause.Refused: "the host is up, and its console says what it waits for",
		netcause.Timeout: "check that the host is on, and the routes and firewalls between this machine and it",
		netcause.NoRoute: "check that the host is on and has that address, and that this machine has a route to it",
	}[kind]
	if errors.Is(err, assisted.ErrForeign) {
		remedy = "boot the host from this directory's image, or give the --dir that built the image it runs"
	} else if errors.Is(err, assisted.ErrOldTokens) {
		remedy = "create the image again, which renews them, and boot every host from it"
	}
	return status.Problem{ID: "service-unreachable", Message: fmt.Sprintf("Cannot read the service at %s: %s", service.Address, cause), Remedy: remedy}
}

func (w *Install) kubeProblem(err error) (status.Problem, netcause.Kind) {
	if err == nil {
		return status.Problem{}, netcause.Other
	}
	kind, cause := kube.Cause(err)
	remedy := map[netcause.Kind]string{
		netcause.DNS: "add that name to this machine's DNS or hosts file, or the end of the install cannot be followed from here",
		netcause.TLS: "check that the name leads to this cluster, and that its hosts booted this directory's image",
	}[kind]
	return status.Problem{ID: "kubernetes-unreachable", Message: fmt.Sprintf("Cannot read Kubernetes at %s: %s", w.Kube.Server, cause), Remedy: remedy}, kind
}
