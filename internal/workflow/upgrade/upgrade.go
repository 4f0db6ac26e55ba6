// Package upgrade moves a running cluster to another release: it checks, asks the cluster, and follows it.
// It stores nothing, since the cluster shows how far an earlier run came.
package upgrade

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/render/sitefiles"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/util/wait"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
	"github.com/bareboot/bareboot/pkg/version"
)

// DefaultTimeout allows for the control plane, and for some twenty servers that reboot one by one.
const DefaultTimeout = 8 * time.Hour

var pollInterval = 3 * time.Second

// The failures that leave the cluster on its release.
var (
	ErrCheckFailed = errors.New("a check has failed")
	ErrRefused     = errors.New("the cluster refuses the upgrade")
)

// Request says which cluster is upgraded. Options.Release names the target.
type Request struct {
	workflow.Options
	Connect func() (*kube.Client, error)
	// Acknowledge has the names of the admin gates that the user has dealt with.
	Acknowledge []string
	IsDryRun    bool
	// Timeout counts from the confirmation. It is 0 for no limit.
	Timeout time.Duration
	// Confirm is called once every check has passed. Its error ends the run, with nothing changed.
	Confirm func(Result) error
	// OnProgress is called after each poll that the cluster answers.
	OnProgress func(Progress)
}

// State is how far the cluster has come.
type State string

// The states.
const (
	Unchanged State = "unchanged"
	Requested State = "requested"
	Withdrawn State = "withdrawn"
	Upgrading State = "upgrading"
	Upgraded  State = "upgraded"
)

// Result is filled as far as a run came.
type Result struct {
	Cluster string `json:"cluster"`
	From    string `json:"from,omitempty"`
	To      string `json:"to,omitempty"`
	Image   string `json:"image,omitempty"`
	State   State  `json:"state"`
	// Checks and Changes are empty for a run that only follows.
	Checks   []status.Check `json:"checks,omitempty"`
	Changes  []string       `json:"changes,omitempty"`
	Progress *Progress      `json:"progress,omitempty"`
	// Notes say what is left to the user after an upgrade.
	Notes    []string `json:"notes,omitempty"`
	IsDryRun bool     `json:"dryRun"`
}

type run struct {
	Request
	Result
	assets workflow.Assets
	// spec is the directory's, which may be empty.
	spec   site.Spec
	client *kube.Client
	// before is the cluster as the run found it, and running is its release.
	before  snapshot
	running version.Version

	// registry reads images as the cluster does. It is nil until a release must be looked up.
	registry *release.Client
	// old and target are nil if they cannot be read, for the reason beside each.
	old, target       *release.Release
	oldErr, targetErr error
	// changes come before the request itself.
	changes []change
}

// Run upgrades the cluster, or follows the upgrade to that release that is under way. The Result has no Cluster if that was not read.
func Run(ctx context.Context, request Request) (Result, error) {
	request.Options = request.WithDefaults()
	r := &run{Request: request, Result: Result{State: Unchanged, IsDryRun: request.IsDryRun}}
	err := r.begin(ctx)
	if err == nil {
		err = r.upgrade(ctx)
	}
	return r.Result, err
}

func (r *run) begin(ctx context.Context) (err error) {
	// The directory's own release is the one that was installed, so it is no default.
	if r.Release = strings.TrimSpace(r.Release); r.Release == "" {
		return hint.Errorf("%w", workflow.ErrNoRelease).WithHint("name the one to upgrade to, as in %s", option.Release.Is("4.20.5"))
	}
	if err := cmp.Or(release.CheckName(r.Release), r.loadDirectory()); err != nil {
		return err
	}
	if r.client, err = r.Connect(); err != nil {
		return err
	}
	r.client.FallBackOn(sitefiles.APIAddresses(r.spec))
	cluster, _, err := workflow.CheckCluster(ctx, r.Dir, r.client)
	if err != nil {
		return err
	}
	if r.before, err = readSnapshot(ctx, r.client); err != nil {
		return err
	}
	if r.running, err = version.Parse(r.before.Status.Desired.Version); err != nil || !r.running.IsSupported() {
		return hint.Errorf("ClusterVersion version says %q, and bareboot upgrades 4.14 and later", r.before.Status.Desired.Version).
			WithHint("use `oc adm upgrade`")
	}
	r.Cluster, r.From = cluster.Name, r.running.String()
	return nil
}

// loadDirectory asks only for what tells the directory's cluster and its bundle: the install is long over.
func (r *run) loadDirectory() (err error) {
	assets := workflow.LoadLeniently(r.Options)
	unreadable := slices.DeleteFunc(assets.Diagnostics, func(d config.Diagnostic) bool {
		return d.Check != "yaml-syntax" || d.File != config.InstallConfigFile && !assets.Inputs.IsAboutSettings(d)
	})
	if err := assets.Report(unreadable); err != nil {
		return err
	}
	if r.assets, err = assets.Supply(); err != nil {
		return err
	}
	if err := r.assets.BundleErr; err != nil && r.Bundle != "" {
		return err
	} else if err != nil {
		r.Warnf("The bundle is not used: %v", err)
	}
	r.spec, err = r.assets.Inputs.Spec()
	return err
}

func (r *run) upgrade(ctx context.Context) error {
	isResumed, err := r.chooseTarget(ctx)
	if err != nil {
		return err
	}
	if !isResumed {
		if err := r.check(ctx); err != nil {
			return err
		}
	}
	if r.Request.IsDryRun {
		return nil
	}
	if !isResumed {
		if err := r.Confirm(r.Result); err != nil {
			return err
		}
	}
	limited, cancel := wait.WithTimeout(ctx, r.Timeout)
	defer cancel()
	if !isResumed {
		err = r.submit(limited)
	} else if r.State != Upgraded {
		r.pauseToFollow(limited)
	}
	if err == nil && r.State == Requested {
		err = r.awaitVerdict(limited)
	}
	if err == nil {
		err = r.follow(limited)
	}
	return r.finish(ctx, err)
}

// finish resumes the health checks unless nodes may still reboot, and says where the cluster stands.
func (r *run) finish(ctx context.Context, err error) error {
	if r.State != Requested && r.State != Upgrading {
		if left := r.resumeHealthChecks(ctx); left != nil && ctx.Err() != nil {
			r.Warnf("%v", left) // an interrupt shows no error
		} else {
			err = errors.Join(err, left)
		}
		if r.State == Upgraded {
			r.Notes = r.notes()
		}
		return cmp.Or(ctx.Err(), err)
	}
	again := "run this command again to follow it, and to resume any MachineHealthChecks that it paused"
	standing := "the cluster goes on with the upgrade"
	if r.State == Requested {
		standing = "the request stands, and the cluster has yet to accept it"
	}
	if ctx.Err() != nil {
		r.Warnf("Stopped following, but %s; %s", standing, again)
		return ctx.Err()
	}
	if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	lines := []string{""}
	if r.Progress != nil {
		lines = slices.Concat(lines, r.Progress.Lines(), r.Progress.Problems)
	}
	return hint.Errorf("timed out after %v, but %s%s", r.Timeout, standing, strings.TrimSuffix(strings.Join(lines, "\n  "), ".")).
		WithHint("%s", again)
}
