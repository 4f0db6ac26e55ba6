package monitor

import (
	"context"
	"errors"
	"fmt"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/pkg/status"
)

// describeUnreachable is for when nothing answers, which looks the same before the install and during the rendezvous host's reboot.
func (m *Install) describeUnreachable(ctx context.Context, report *status.Report, serviceErr, kubeErr error) {
	report.Phase, report.Hosts = status.Unreachable, m.withMissing(nil)
	isInProgress := Reaches(m.last.Phase, status.Installing)
	hasBegun := isInProgress || m.State.Rollout.HasBegun || m.State.IsInstalled()
	if isInProgress {
		report.Hosts, report.Percent = m.last.Hosts, m.last.Percent
	} else if hasBegun {
		for i := range report.Hosts {
			report.Hosts[i].Status, report.Hosts[i].Info = status.Unknown, "It cannot be followed until Kubernetes answers"
		}
	}
	if kind, _ := netcause.Of(serviceErr); kind == netcause.Timeout || kind == netcause.NoRoute {
		m.screens = nil
	} else {
		m.readScreens(ctx, nil)
	}
	service, screen := serviceProblem(m.Service, serviceErr), m.rendezvousScreen()
	isRejected := errors.Is(serviceErr, assisted.ErrForeign) || errors.Is(serviceErr, assisted.ErrOldTokens)
	switch {
	case isRejected:
		report.Info = "A service answers on the rendezvous host, and refuses this directory's tokens"
	case screen.isRead() && !hasBegun:
		report.Info, service.Remedy = "The rendezvous host runs the image. Waiting for its service", ""
		if line := screen.containing("Pulling "); line != "" {
			report.Info += ". " + line
		}
	case m.State.IsInstalled():
		report.Info, service.Remedy = "The cluster was installed, and Kubernetes does not answer now", ""
	case hasBegun:
		report.Info, service.Remedy = "Waiting for Kubernetes: the service is gone, as is normal once the rendezvous host reboots", ""
	case m.last.Phase == status.Waiting:
		report.Info = "Waiting for the service, which no longer answers"
	default:
		report.Info = "Waiting for the rendezvous host to boot the image, or to reboot after its install"
	}
	api, _ := m.kubeProblem(kubeErr)
	report.Problems = []status.Problem{service, api}
	m.addScreens(report)
}

// serviceProblem names a service that cannot be read, and the cause.
func serviceProblem(service *assisted.Client, err error) status.Problem {
	kind, cause := netcause.Of(err)
	problem := status.Problem{ID: serviceUnreachable, Message: fmt.Sprintf("Cannot read the service at %s: %s", service.Address, cause)}
	switch {
	case errors.Is(err, assisted.ErrForeign):
		problem.Remedy = fmt.Sprintf("boot the host from this directory's image, or use the %s that built the image it runs", option.Dir)
	case errors.Is(err, assisted.ErrOldTokens):
		problem.Remedy = "create the image again, which renews them, and boot every host from it"
	case kind == netcause.Refused:
		problem.Remedy = "the host is up, and its console says what it waits for"
	case kind == netcause.Timeout:
		problem.Remedy = "a server takes minutes to boot; after that, check that it is on, and the routes and firewalls on the way"
	case kind == netcause.NoRoute:
		problem.Remedy = "a server takes minutes to boot; after that, check its address, and that this machine has a route to it"
	}
	return problem
}
