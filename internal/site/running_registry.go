package site

import (
	"context"
	"log/slog"

	"github.com/bareboot/bareboot/internal/client/kube"
)

// RegistryOf returns how a running cluster pulls its images: with which logins, mirrors and CAs.
func RegistryOf(ctx context.Context, client *kube.Client, log *slog.Logger) (Registry, error) {
	r := &clusterReader{client: client, log: log}
	for _, read := range []func(context.Context) error{r.readProxy, r.readPullSecret, r.readTrustBundle, r.readMirrors} {
		if err := read(ctx); err != nil {
			return Registry{}, err
		}
	}
	return r.spec.Registry, nil
}
