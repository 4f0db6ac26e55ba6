package fleet

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/bareboot/bareboot/internal/server/mediaserver"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/workflow/install"
	"github.com/bareboot/bareboot/internal/workflow/provision"
)

// StartServing gives each site its URL, and serves them all until stop is called.
func (f *Fleet) StartServing(ctx context.Context, boot provision.Options) (stop func()) {
	boot.Pool = f.newPool()
	stops := []func(){boot.Pool.Close}
	var mutex sync.Mutex
	f.each(ctx, func(s *Site) error {
		if err := s.admitOrContinue(toBuild); err != nil {
			return err
		}
		server, stop, err := install.StartServing(ctx, s.Options, boot)
		if err != nil {
			return err
		}
		s.Result, s.URL = "serving", server.URL
		mutex.Lock()
		defer mutex.Unlock()
		stops = append(stops, stop)
		return nil
	})
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

// admitOrContinue lets a site whose hosts were booted go on, so that a mistake in another cannot fail its install.
func (s *Site) admitOrContinue(p purpose) error {
	if err := s.checkCopy(); err != nil {
		return err
	}
	if s.progress.mayHaveBooted {
		p = 0
	}
	return s.admit(p)
}

func (s *Site) checkCopy() error {
	if s.original == nil {
		return nil
	}
	return hint.Errorf("it has the secret path of site %s, so one has a copy of the other's %s/", s.original.Name, assetdir.Folder).
		WithHint("remove that folder from the copy")
}

// checkState refuses a state that tells of another site's cluster. A copy's original may be outside the fleet.
func (s *Site) checkState() error { return cmp.Or(s.checkCopy(), s.nameErr) }

// findCopies keeps a copied directory from serving its image to the hosts of the original, which knows itself by its name.
func findCopies(sites []*Site) {
	byToken := map[string][]*Site{}
	for _, s := range sites {
		if token := s.progress.serving.Token; token != "" {
			byToken[token] = append(byToken[token], s)
		}
	}
	isOriginal := func(s *Site) bool { return s.progress.serving.Directory == assetdir.InstallScope(s.Options.Dir).Name() }
	for _, sharing := range byToken {
		originals := slices.DeleteFunc(slices.Clone(sharing), func(s *Site) bool { return !isOriginal(s) })
		if len(originals) != 1 {
			originals = sharing
		}
		for _, s := range sharing {
			s.original = s.firstOther(originals)
		}
	}
}

// newPool serves a new site where most of the others were, so that a firewall needs one rule.
func (f *Fleet) newPool() *mediaserver.Pool {
	var usual assetdir.Serving
	counts := map[string]int{}
	for _, s := range f.all {
		if last := s.progress.serving; last.Listen != "" {
			if counts[last.Listen]++; counts[last.Listen] > counts[usual.Listen] {
				usual = last
			}
		}
	}
	pool := mediaserver.NewPool(usual, f.Logger)
	pool.Spared = f.sparedAddresses()
	return pool
}

// sparedAddresses has those of the sites that are left out while their hosts read, so that these can still resume.
func (f *Fleet) sparedAddresses() map[string]bool {
	needed, spared := map[string]bool{}, map[string]bool{}
	for _, s := range f.Sites {
		needed[s.progress.serving.Listen] = needed[s.progress.serving.Listen] || s.progress.isRead
	}
	for _, s := range f.all {
		address := s.progress.serving.Listen
		if s.isChosen || !s.progress.isRead || address == "" || s.original != nil {
			continue
		}
		if spared[address] = true; needed[address] && !assetdir.InstallScope(s.Options.Dir).IsServed() {
			f.Warnf("The hosts of %s read from the same port, and get nothing while this runs; name that site too", s.Name)
		}
	}
	return spared
}

// Readers returns the hosts that hold a URL of StartServing, as site/host.
func (f *Fleet) Readers() (hosts []string) {
	for _, s := range f.Sites {
		if s.URL == "" {
			continue
		}
		state, _ := assetdir.ReadState(s.Options.Dir) // without it, no host is known
		for _, host := range state.Rollout.Holders(s.URL) {
			hosts = append(hosts, s.Name+"/"+host)
		}
	}
	return hosts
}
