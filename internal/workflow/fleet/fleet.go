// Package fleet runs the workflows of an install on every asset directory under one, and checks them against each other.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/memo"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/configure"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

const (
	// DefaultParallel is how many sites are worked on at once, unless the user says.
	DefaultParallel = 20
	maxSites        = 10000
)

// The results of a site that a command leaves alone.
const (
	notStarted      = "not started"
	installedBefore = "installed before"
)

// Request chooses the sites.
type Request struct {
	// Names is empty for all.
	Names    []string
	Parallel int
	// OnSite may give a chosen site its own logger and callbacks, before any work on it.
	OnSite func(*Site)
	// OnFailure is told of each site that fails, as soon as it does.
	OnFailure func(*Site)
}

// Fleet is a directory of sites.
type Fleet struct {
	workflow.Options
	// Sites are the chosen ones, by name.
	Sites []*Site

	request Request
	// all has the others too, since their servers must be spared.
	all []*Site
}

// Site is one asset directory, and what became of it.
type Site struct {
	// Name is the directory's.
	Name    string
	Options workflow.Options
	// Cluster is "<name>.<base domain>".
	Cluster string

	// Result is a word or two, unless there is an Err.
	Result string
	Err    error
	// The rest is set by the workflows that have it.
	Diagnostics config.Diagnostics
	Checks      []status.Check
	Files       []string
	URL         string
	Report      *status.Report
	Objects     []configure.Item

	isChosen bool
	loadErr  error
	// lacksState is set if its state cannot be read. original is a site whose state it has a copy of.
	lacksState bool
	original   *Site
	// nameErr is set if its config names another cluster than its state.
	nameErr error
	// own are the problems of its files, and conflicts those with other sites.
	own       config.Diagnostics
	conflicts []conflict
	claims    []claim
	hostNames []string
	// hasLateWork is set if its files ask for what follows the install.
	hasLateWork bool
	progress    progress
}

// progress is the little that is kept of a site's state.
type progress struct {
	hasImage, mayHaveBooted, isRead, isInstalled, isConfigured bool
	consoleURL                                                 string
	// wiping names the hosts of a wipe that has not ended.
	wiping  []string
	serving assetdir.Serving
}

func progressOf(state assetdir.State) progress {
	var wiping []string
	for _, record := range state.Wipe.Records {
		if !state.WasRemoved(record.Host) {
			wiping = append(wiping, record.Host.Label())
		}
	}
	slices.Sort(wiping)
	return progress{
		hasImage:      state.Identity != nil && state.Install.RendezvousIP.IsValid(),
		mayHaveBooted: state.Rollout.MayHaveBooted(), isRead: len(state.Rollout.Holders("")) > 0, isInstalled: state.IsInstalled(),
		isConfigured: state.Install.IsConfigured, consoleURL: state.Install.ConsoleURL, serving: state.Rollout.Serving,
		wiping: wiping,
	}
}

// Open reads every site under the directory, without the network, and checks the chosen ones against all.
func Open(ctx context.Context, options workflow.Options, request Request) (*Fleet, error) {
	if request.Parallel < 1 {
		return nil, hint.Errorf("%s is %d", option.Parallel, request.Parallel).WithHint("use 1 or more")
	}
	f := &Fleet{Options: options.WithDefaults(), request: request}
	f.Shared = &memo.Table{}
	if err := f.findSites(); err != nil {
		return nil, err
	}
	if err := f.choose(request.Names); err != nil {
		return nil, err
	}
	f.inParallel(f.all, func(s *Site) {
		if ctx.Err() == nil {
			s.load()
		}
	})
	findConflicts(f.all)
	findCopies(f.all)
	if unread := slices.DeleteFunc(slices.Clone(f.all), func(s *Site) bool { return !s.lacksState }); len(unread) > 0 {
		f.Warnf("The state of %s cannot be read, so a server that has moved from there to another site is not recognized", abridge(unread))
	}
	return f, ctx.Err()
}

func (f *Fleet) findSites() error {
	entries, err := os.ReadDir(f.Dir)
	if err != nil {
		return hint.Wrap(err, fmt.Sprintf("use %s with the directory that holds the sites", option.Dir))
	}
	for _, entry := range entries {
		options := f.Options
		options.Dir = filepath.Join(f.Dir, entry.Name())
		// Its paths with .. must lead where they do for a command that runs inside it.
		if target, err := filepath.EvalSymlinks(options.Dir); err == nil && entry.Type()&fs.ModeSymlink != 0 {
			options.Dir = target
		}
		if !strings.HasPrefix(entry.Name(), ".") && f.isSite(options.Dir) {
			f.all = append(f.all, &Site{Name: entry.Name(), Options: options})
		}
		if len(f.all) > maxSites {
			return hint.Errorf("%s has more than %d sites", f.Dir, maxSites).WithHint("split it")
		}
	}
	switch {
	case len(f.all) > 0:
		return nil
	case f.isSite(f.Dir):
		return hint.Errorf("%s is one site, not a directory of sites", f.Dir).
			WithHint("use `bareboot agent` here, or %s with the directory above", option.Dir)
	}
	return hint.Errorf("no directory in %s has an %s", f.Dir, config.InstallConfigFile).
		WithHint("use %s with the directory that holds the sites, or write them with `bareboot init`", option.Dir)
}

// isSite counts a directory that lacks one of its files, so that it fails and is not silently left out.
func (f *Fleet) isSite(dir string) bool {
	for _, name := range []string{config.InstallConfigFile, config.AgentConfigFile, ztp.Folder} {
		_, err := os.Lstat(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrPermission) {
			f.Warnf("%s is left out, and not checked against the sites, because you may not read it", dir)
			return false
		}
		if err == nil {
			return true
		}
	}
	return false
}

func (f *Fleet) choose(names []string) error {
	byName := map[string]*Site{}
	for _, s := range f.all {
		byName[s.Name], s.isChosen = s, len(names) == 0
	}
	for _, name := range names {
		// A shell completes a name with a slash, and with the fleet's directory before it.
		name = strings.TrimPrefix(filepath.Clean(name), filepath.Clean(f.Dir)+string(filepath.Separator))
		if byName[name] == nil {
			// A similar name is not suggested: it is another site's.
			return hint.Errorf("no site is named %q", name).WithHint("%s has %s", f.Dir, abridge(f.all))
		}
		byName[name].isChosen = true
	}
	for _, s := range f.all {
		if !s.isChosen {
			s.Options.Logger, s.Options.SkipChecks = slog.New(slog.DiscardHandler), nil
			continue
		}
		f.Sites = append(f.Sites, s)
		if f.request.OnSite != nil {
			f.request.OnSite(s)
		}
	}
	return nil
}

func abridge(sites []*Site) string {
	const listed = 20
	var names []string
	for _, s := range sites[:min(len(sites), listed)] {
		names = append(names, s.Name)
	}
	if len(sites) > listed {
		names = append(names, fmt.Sprintf("and %d more", len(sites)-listed))
	}
	return strings.Join(names, ", ")
}

// load keeps no parsed file, so that memory grows little with the sites.
func (s *Site) load() {
	assets, err := workflow.Load(s.Options)
	if s.loadErr = err; err != nil {
		quiet := s.Options
		quiet.Logger = slog.New(slog.DiscardHandler)
		assets = workflow.LoadLeniently(quiet) // its hosts still count
		_, err = assetdir.ReadState(s.Options.Dir)
		s.lacksState = err != nil
	} else if s.isChosen {
		s.own = assets.AllDiagnostics()
	}
	s.progress = progressOf(assets.State)
	s.collectClaims(assets)
	s.nameErr = workflow.CheckName(s.Cluster, assets.State)
}

func (f *Fleet) inParallel(sites []*Site, work func(*Site)) {
	var group errgroup.Group
	group.SetLimit(f.request.Parallel)
	for _, s := range sites {
		group.Go(func() error {
			work(s)
			return nil
		})
	}
	_ = group.Wait()
}

// each goes on past a site that fails. It starts with those whose hosts are waiting to read their image again.
func (f *Fleet) each(ctx context.Context, work func(*Site) error) {
	var urgent, others []*Site
	for _, s := range f.Sites {
		if s.progress.isRead {
			urgent = append(urgent, s)
		} else {
			others = append(others, s)
		}
	}
	f.inParallel(append(urgent, others...), func(s *Site) {
		if s.Err = ctx.Err(); s.Err == nil {
			f.finish(ctx, s, work(s))
		}
	})
}

func (f *Fleet) finish(ctx context.Context, s *Site, err error) {
	s.Err = err
	if invalid, ok := errors.AsType[*config.Error](err); ok && s.Diagnostics == nil {
		s.Diagnostics = invalid.Diagnostics
	}
	if err != nil && f.request.OnFailure != nil && !errors.Is(ctx.Err(), context.Canceled) {
		f.request.OnFailure(s)
	}
}

// Failure returns an error if any site has one.
func (f *Fleet) Failure() error {
	failed := slices.DeleteFunc(slices.Clone(f.Sites), func(s *Site) bool { return s.Err == nil })
	if len(failed) == 0 {
		return nil
	}
	return hint.Errorf("%d of %d sites failed: %s", len(failed), len(f.Sites), abridge(failed)).
		WithHint("correct them and run this again; for one of them, `bareboot agent` takes %s", option.Dir.Is(failed[0].Options.Dir))
}
