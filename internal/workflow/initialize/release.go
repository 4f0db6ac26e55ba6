package initialize

import (
	"cmp"
	"context"
	"strings"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/arch"
	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

// recallRelease falls back on that of bareboot.yaml, and then on a bundle's only one.
func (r *run) recallRelease() error {
	var settings config.Settings
	r.decode(config.SettingsFile, &settings)
	r.earlierRelease = settings.Release
	r.Release = cmp.Or(strings.TrimSpace(r.Release), r.earlierRelease)
	if r.Release != "" {
		return release.CheckName(r.Release)
	}
	if r.Bundle == "" {
		return nil
	}
	b, err := bundle.Open(r.Bundle)
	if err != nil {
		return err
	}
	if releases := b.Releases(); len(releases) == 1 {
		r.Release = strings.TrimSuffix(releases[0].Tag, "-x86_64")
	}
	return nil
}

// architecture is the one that the release's name ends in.
func (r *run) architecture() string { return arch.RPM(release.ArchitectureOf(r.Release)) }

// pinRelease turns a series into its newest patch, once for all clusters. Only a series needs a registry.
func (r *run) pinRelease(ctx context.Context) error {
	request := release.Request{Name: r.Release, Architecture: r.architecture()}
	lock, err := release.ReadLock(assetdir.Path(r.Dir, release.LockFile))
	if err != nil {
		return err
	}
	series, isSeries := release.SeriesOf(r.Release)
	// The same command again keeps the patch that it chose.
	if pinned := release.VersionOf(r.earlierRelease); isSeries && series.Has(pinned) && series.NameOf(pinned) == r.earlierRelease {
		request.Name, isSeries = r.earlierRelease, false
	}
	r.Release = request.Name
	switch {
	case lock != nil && lock.Satisfies(request) && r.answers.Bundle == r.earlier.Answers.Bundle:
		r.lock = lock
	case isSeries || r.Bundle != "":
		if r.lock, err = r.resolve(ctx, request); err != nil {
			return err
		}
	}
	if isSeries {
		r.Release = series.NameOf(r.lock.Version)
		r.Infof("The newest patch of %s is %s", request.Name, r.lock.Version)
	}
	return nil
}

func (r *run) resolve(ctx context.Context, request release.Request) (_ *release.Release, err error) {
	client := &release.Client{Mirrors: r.mirrors, CABundle: []byte(r.answers.TrustBundle), AllowSource: r.AllowSource, Log: r.Logger}
	client.Secret, _ = pullsecret.Parse(pullsecret.Normalize(string(r.pullSecret))) // OKD has none
	if r.Bundle != "" {
		if client.Bundle, err = bundle.Open(r.Bundle); err != nil {
			return nil, err
		}
		// A bundle may hold operators alone.
		if _, err := request.InBundle(client.Bundle); err != nil && len(client.Bundle.Releases()) > 0 {
			return nil, err
		}
	}
	return client.Resolve(ctx, request)
}

func (r *run) version() version.Version {
	if r.lock != nil {
		return r.lock.Version
	}
	return release.VersionOf(r.Release)
}
