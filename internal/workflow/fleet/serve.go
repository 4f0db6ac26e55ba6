package fleet

import (
	"context"
	"sync"

	"github.com/bareboot/bareboot/internal/server/mediaserver"
	"github.com/bareboot/bareboot/internal/store/assetdir"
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
	if s.progress.mayHaveBooted {
		p = 0
	}
	return s.admit(p)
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
	return mediaserver.NewPool(usual, f.Logger)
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
