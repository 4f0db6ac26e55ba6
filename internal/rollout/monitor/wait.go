package monitor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/status"
)

// Never is a goal that no install reaches.
const Never status.Phase = "never"

var phases = []status.Phase{status.Unreachable, status.Waiting, status.Installing, status.Bootstrapped, status.Settling, status.Installed, Never}

// Reaches reports whether a phase is the goal or past it.
func Reaches(phase, goal status.Phase) bool {
	return slices.Index(phases, phase) >= slices.Index(phases, goal)
}

// The console's route can come a little after the cluster.
const consolePatience = 2 * time.Minute

// Wait looks until the cluster reaches a phase, fails, or the context ends.
// It hands each look to onLook, whose error also ends it.
func (w *Watcher) Wait(ctx context.Context, goal status.Phase, onLook func(Poll) error) (status.Report, error) {
	last, reached := status.Report{Phase: status.Unreachable, Info: "Nothing has answered"}, status.Unreachable
	var installedAt time.Time
	for {
		poll := w.Look(ctx)
		// A look that was cut short would blame the network.
		if ctx.Err() == nil || last.Cluster == "" {
			last = poll.Report
			if Reaches(last.Phase, reached) {
				reached = last.Phase
			}
			w.advise(poll)
			w.record(ctx, poll)
		}
		poll.Report = last
		if err := onLook(poll); err != nil {
			return last, err
		}
		if installedAt.IsZero() && last.Phase == status.Installed {
			installedAt = w.now()
		}
		awaitsConsole := goal == status.Installed && last.ConsoleURL == "" && !w.lacksConsole && w.now().Sub(installedAt) < consolePatience && ctx.Err() == nil
		switch {
		case errors.Is(ctx.Err(), context.Canceled):
			return last, ctx.Err()
		case last.Phase == status.Failed:
			return last, &status.Error{Reached: reached, Report: last, Reason: last.Info + "; `bareboot agent gather` collects the logs. To start over, boot every host from the image again"}
		case Reaches(last.Phase, goal) && !awaitsConsole:
			return last, nil
		case ctx.Err() != nil:
			return last, &status.Error{Reached: reached, Report: last, Reason: TimeoutReason(last)}
		}
		select {
		case <-ctx.Done():
		case <-time.After(w.Interval):
		}
	}
}

// TimeoutReason lists all that a wait was still waiting for.
func TimeoutReason(last status.Report) string {
	lines := []string{"timed out; the install goes on, and the same command waits again. Last seen: " + last.Info}
	for _, problem := range last.Problems {
		lines = append(lines, problem.String())
	}
	for _, host := range last.Hosts {
		if host.Status == status.Missing {
			lines = append(lines, fmt.Sprintf("Host %s: %s", host.Name, host.Info))
		}
		for _, problem := range host.Problems {
			lines = append(lines, fmt.Sprintf("Host %s: %s", host.Name, problem))
		}
	}
	return strings.Join(lines, "\n  ")
}

// Finish puts the ingress CA in auth/kubeconfig, and keeps it and the console's URL for later runs.
func (w *Watcher) Finish(ctx context.Context, report status.Report) error {
	var certificates kube.ConfigMap
	_, err := w.Kube.Get(ctx, kube.ConfigMaps("openshift-config-managed"), "default-ingress-cert", &certificates)
	ca := strings.TrimSpace(certificates.Data["ca-bundle.crt"])
	if err == nil && ca == "" {
		err = errors.New("it has no ca-bundle.crt")
	}
	if err != nil {
		return &status.Error{Reached: status.Bootstrapped, Report: report,
			Reason: fmt.Sprintf("cannot read the ingress CA from ConfigMap openshift-config-managed/default-ingress-cert: %v; see `oc get clusteroperator ingress`, and wait again", err)}
	}
	if _, err := os.Stat(w.Dir); err != nil {
		return fmt.Errorf("the cluster is installed, but %s was moved; run `bareboot agent wait-for install-complete` in its new place", w.Dir)
	}
	dir, err := assetdir.Open(ctx, w.Dir, func() {})
	if err != nil {
		return err
	}
	defer dir.Close()
	if dir.State.Identity == nil || dir.State.Identity.InfraEnvID != w.State.Identity.InfraEnvID {
		return errors.New("the cluster is installed, but this directory got another identity meanwhile, so its auth/ is left as it is")
	}
	dir.State.Install.IngressCA, dir.State.Install.ConsoleURL = ca+"\n", report.ConsoleURL
	kubeconfig, err := kube.WithAuthority(dir.Path(assetdir.KubeconfigFile), []byte(ca+"\n"))
	if err == nil {
		err = dir.Write(assetdir.KubeconfigFile, kubeconfig, assetdir.Secret)
	}
	if err != nil {
		return err
	}
	return dir.Commit()
}
