package bundles

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/arch"
	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/version"
)

// Versions is the releases that a bundle or a registry has, newest first.
type Versions struct {
	// Source is the bundle's directory, or the repository.
	Source       string            `json:"source"`
	Architecture string            `json:"architecture"`
	Versions     []version.Version `json:"versions"`
}

// ListVersions returns the final releases of a series such as 4.20, or of all. It looks where an install from the directory would.
func ListVersions(ctx context.Context, options workflow.Options, access Access, name, architecture string) (Versions, error) {
	series, ok := release.SeriesOf(name)
	if !ok && name != "" {
		return Versions{}, hint.Errorf("%q is not a minor release", name).WithHint("write it as in 4.20, 4.20-multi or 4.20-okd")
	}
	assets, err := workflow.LoadLeniently(options).Supply()
	if err := cmp.Or(err, assets.BundleErr); err != nil {
		return Versions{}, err
	}
	spec, _ := assets.Inputs.Spec() // the directory need not hold a cluster
	client, err := access.clientOfSite(assets, spec)
	if err != nil {
		return Versions{}, err
	}
	listed := Versions{Architecture: arch.RPM(cmp.Or(release.ArchitectureOf(name), architecture, spec.Cluster.Architecture))}
	listed.Versions, listed.Source, err = client.List(ctx, series, listed.Architecture)
	if err == nil && len(listed.Versions) == 0 {
		err = hint.Errorf("the bundle in %s has no such release for %s", listed.Source, listed.Architecture).
			WithHint("see what it has with `bareboot bundle list %s`", listed.Source)
	}
	return listed, err
}

// clientOfSite adds to a site's own way to its registries.
func (a Access) clientOfSite(assets workflow.Assets, spec site.Spec) (*release.Client, error) {
	// The directory above several clusters has no install-config.yaml, but knows what theirs say.
	origin, err := assetdir.ReadOrigin(assets.Dir)
	if err != nil {
		return nil, err
	}
	if origin.HasClusters {
		a.Mirrors = slices.Concat(a.Mirrors, origin.Answers.Mirrors)
		spec.Registry.TrustBundle = origin.Answers.TrustBundle
		if name := assets.Inputs.Settings().PullSecretFile; filepath.IsLocal(name) {
			a.PullSecretFile = cmp.Or(a.PullSecretFile, assetdir.Path(assets.Dir, name))
		}
	}
	client, err := a.client(assets.Options)
	if err != nil {
		return nil, err
	}
	if secret, err := pullsecret.Parse(string(spec.Registry.PullSecret)); err == nil && a.PullSecretFile == "" {
		client.Secret = secret
	}
	client.Bundle = assets.Supplies.Bundle
	client.CABundle = append(client.CABundle, "\n"+spec.Registry.TrustBundle...)
	client.Mirrors = append(client.Mirrors, spec.Registry.Mirrors...)
	return client, nil
}
