package fleet

import (
	"context"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/workflow/configure"
)

// Configure gives each site that has a cluster its labels, operators and post-install/.
func (f *Fleet) Configure(ctx context.Context, request configure.Request) {
	f.each(ctx, func(s *Site) error {
		if s.loadErr == nil && !s.progress.hasImage {
			s.Result = notStarted
			return nil
		}
		if err := s.checkState(); err != nil {
			return err
		}
		err := s.configure(ctx, request)
		s.Result = string(kube.Unchanged)
		for _, item := range s.Objects {
			if item.IsChange() {
				s.Result = string(kube.Configured)
			}
		}
		if request.IsDryRun {
			s.Result += " (dry run)"
		}
		return err
	})
}

// configure never takes KUBECONFIG, which can be only one site's.
func (s *Site) configure(ctx context.Context, request configure.Request) (err error) {
	connect := func() (*kube.Client, error) {
		client, err := kube.Open(assetdir.Path(s.Options.Dir, assetdir.KubeconfigFile))
		if err == nil {
			client.Logger = s.Options.Logger
		}
		return client, err
	}
	s.Objects, err = configure.Run(ctx, s.Options, connect, request)
	return err
}
