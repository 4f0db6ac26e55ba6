package fleet

import (
	"context"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow/configure"
	"github.com/bareboot/bareboot/internal/workflow/install"
	"github.com/bareboot/bareboot/internal/workflow/provision"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// Pending is a site whose servers are about to be erased.
type Pending struct {
	*Site
	Servers []status.Server
}

// Creation says how the hosts of all sites are booted.
type Creation struct {
	// Options is for every site. Its ConfirmedHosts are site/host, and its Confirm is not used.
	provision.Options
	// ForSite may add a site's own callbacks.
	ForSite func(*Site, *provision.Options)
	// ConfirmAll is asked once, when every site has been checked.
	ConfirmAll func([]Pending) error
}

// creation is a run of CreateClusters. Each site is a run of install.CreateCluster, which waits here for its turns.
type creation struct {
	*Fleet
	Creation
	// checking and installing each hold Parallel sites.
	checking, installing *semaphore.Weighted
	// unchecked counts the sites that may yet add to the question.
	unchecked sync.WaitGroup

	mutex   sync.Mutex
	pending []Pending
	// stops end the serving for failed sites.
	stops []func()
	// answer is the user's, once answered is closed.
	answer   error
	answered chan struct{}
}

// CreateClusters installs every site, or goes on from where an earlier run stopped. Its error is about the request.
func (f *Fleet) CreateClusters(ctx context.Context, how Creation) error {
	if f.Skips(rollout.RunningCheck) && len(f.request.Names) == 0 {
		return hint.Errorf("%s would let every site erase a running cluster", option.SkipChecks.Is(rollout.RunningCheck)).
			WithHint("name the sites that it is for")
	}
	confirmed, err := f.hostsBySite(how.ConfirmedHosts)
	if err != nil {
		return err
	}
	how.Pool, how.FailsIfBusy = f.newPool(), true
	defer how.Pool.Close()
	limit := int64(f.request.Parallel)
	c := &creation{
		Fleet: f, Creation: how, answered: make(chan struct{}),
		checking: semaphore.NewWeighted(limit), installing: semaphore.NewWeighted(limit),
	}
	var running sync.WaitGroup
	c.unchecked.Add(len(f.Sites))
	for _, s := range f.Sites {
		running.Go(func() { c.createCluster(ctx, s, confirmed[s]) })
	}
	c.unchecked.Wait()
	c.ask(ctx)
	running.Wait()
	for _, stop := range c.stops {
		stop()
	}
	return nil
}

// hostsBySite takes a host without its site only if no other site has that name.
func (f *Fleet) hostsBySite(names []string) (map[*Site][]string, error) {
	hosts := map[*Site][]string{}
	for _, name := range names {
		siteName, host, hasSite := strings.Cut(name, "/")
		if !hasSite {
			host = name
		}
		found := slices.DeleteFunc(slices.Clone(f.Sites), func(s *Site) bool {
			hasHost := slices.ContainsFunc(s.hostNames, func(own string) bool { return strings.EqualFold(own, host) })
			return !hasHost || hasSite && s.Name != siteName
		})
		if len(found) != 1 {
			return nil, hint.Errorf("%s names a host in %d of these sites", option.ConfirmedHosts.Is(name), len(found)).
				WithHint("write it as SITE/HOST")
		}
		hosts[found[0]] = append(hosts[found[0]], host)
	}
	return hosts, nil
}

func (c *creation) ask(ctx context.Context) {
	defer close(c.answered)
	if c.answer = ctx.Err(); c.answer != nil || len(c.pending) == 0 {
		return
	}
	slices.SortFunc(c.pending, func(a, b Pending) int { return strings.Compare(a.Name, b.Name) })
	c.answer = c.ConfirmAll(c.pending)
}

// turn is one site's way through the two limits and the question.
type turn struct {
	*creation
	site                     *Site
	isChecked                bool
	isChecking, isInstalling bool
}

func (c *creation) createCluster(ctx context.Context, s *Site, confirmedHosts []string) {
	t := &turn{creation: c, site: s}
	defer t.end()
	if err := s.checkWipe(); err != nil {
		c.finish(ctx, s, err)
		return
	}
	// A site that was finished may have been shipped, or its files edited since.
	if s.progress.isInstalled && !s.progress.isRead {
		t.endChecks()
		if err := s.checkState(); err != nil {
			c.finish(ctx, s, err)
			return
		}
		if s.hasLateWork && !s.progress.isConfigured {
			c.finish(ctx, s, s.configure(ctx, configure.Request{Timeout: configure.DefaultTimeout}))
		}
		s.Result, s.URL = installedBefore, s.progress.consoleURL
		return
	}
	boot := c.Creation.Options
	boot.ConfirmedHosts = confirmedHosts
	if c.ForSite != nil {
		c.ForSite(s, &boot)
	}
	c.finish(ctx, s, t.install(ctx, boot))
	if s.Err != nil && s.original == nil && ctx.Err() == nil {
		c.keepServing(ctx, s)
	}
}

// checkWipe refuses a site whose state still tells of a cluster that may be partly erased.
func (s *Site) checkWipe() error {
	if len(s.progress.wiping) == 0 {
		return nil
	}
	return hint.Errorf("the wipe of %s was begun, and has not ended", strings.Join(s.progress.wiping, ", ")).
		WithHint("in %s, repeat the command that began it: `bareboot agent destroy cluster %s` or `bareboot node remove NAME %[2]s`",
			s.Options.Dir, option.Wipe)
}

// keepServing is for a failed site whose hosts still have the image. This run holds their port, so no other could serve them.
func (c *creation) keepServing(ctx context.Context, s *Site) {
	if state, _ := assetdir.ReadState(s.Options.Dir); len(state.Rollout.Holders("")) == 0 {
		return
	}
	if _, stop, err := install.StartServing(ctx, s.Options, c.Creation.Options); err == nil { // its failure has been reported
		s.Options.Warnf("Its image is served again while other sites install")
		c.mutex.Lock()
		defer c.mutex.Unlock()
		c.stops = append(c.stops, stop)
	}
}

func (t *turn) install(ctx context.Context, boot provision.Options) error {
	s := t.site
	if err := s.admitOrContinue(toBoot); err != nil {
		return err
	}
	// Hosts that read from an earlier run cannot wait.
	if !s.progress.isRead {
		if err := t.checking.Acquire(ctx, 1); err != nil {
			return err
		}
		t.isChecking = true
	}
	boot.Confirm = func(servers []status.Server) error { return t.confirm(ctx, servers) }
	boot.OnChecks = func(checks []status.Check) { s.Checks = checks }
	boot.OnStep = func(step status.Step, _ bool) error {
		if step == status.StepBootstrap && !t.isChecked { // it has no host to boot
			t.isInstalling = s.progress.isRead && t.installing.TryAcquire(1)
			t.endChecks()
		}
		return nil
	}
	report, err := install.CreateCluster(ctx, s.Options, boot)
	if report.Phase != "" {
		s.Result, s.URL, s.Report = string(report.Phase), report.ConsoleURL, &report
	}
	return err
}

// confirm returns when the user has answered, and it is the site's turn. The gate then judges each host again.
func (t *turn) confirm(ctx context.Context, servers []status.Server) error {
	s := t.site
	if conflicts := s.conflictsFor(toBoot); conflicts.HasErrors() {
		return &config.Error{Diagnostics: conflicts}
	}
	if t.isChecked {
		return provision.ErrNotConfirmed // the question did not list these
	}
	if s.progress.isRead {
		t.isInstalling = t.installing.TryAcquire(1)
	}
	t.mutex.Lock()
	t.pending = append(t.pending, Pending{s, servers})
	t.mutex.Unlock()
	t.endChecks()

	<-t.answered
	if t.answer != nil || s.progress.isRead {
		return t.answer
	}
	err := t.installing.Acquire(ctx, 1)
	t.isInstalling = err == nil
	return err
}

func (t *turn) endChecks() {
	if t.isChecked {
		return
	}
	t.isChecked = true
	if t.isChecking {
		t.checking.Release(1)
	}
	t.unchecked.Done()
}

func (t *turn) end() {
	t.endChecks()
	if t.isInstalling {
		t.installing.Release(1)
	}
}
