package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/isocache"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

const imageSetFile = ztp.Folder + "/" + ztp.ClusterImageSetFile

// ErrNoRelease means that neither an option nor a file names a release.
var ErrNoRelease = errors.New("no release is chosen")

// Resolved is a site, and the client that reads its release.
type Resolved struct {
	site.Site
	Client *release.Client
	// Warnings are the files', for that release. They have been reported.
	Warnings config.Diagnostics
}

// LoadSite is Load and then Resolve.
func LoadSite(ctx context.Context, options Options) (Assets, Resolved, error) {
	assets, err := Load(options)
	if err != nil {
		return Assets{}, Resolved{}, err
	}
	if !assets.Diagnostics.HasErrors() {
		if assets, err = assets.WithRegistry(ctx); err != nil {
			return Assets{}, Resolved{}, err
		}
	}
	resolved, err := assets.Resolve(ctx)
	return assets, resolved, err
}

// Resolve finds the release that the options or the files name, validates the files for it, and reports their warnings.
// The files' errors come before the registry's.
func (a Assets) Resolve(ctx context.Context) (Resolved, error) {
	if a.Diagnostics.HasErrors() && !a.errorsDependOnRelease() {
		return Resolved{}, a.Report(a.Diagnostics)
	}
	resolved, err := a.resolveChosen(ctx)
	if err != nil {
		return Resolved{}, cmp.Or(a.Report(a.Diagnostics), err)
	}
	resolved.Warnings = a.validate(resolved.Release.Version)
	if err := a.Report(resolved.Warnings); err != nil {
		return Resolved{}, err
	}
	if a.Inputs.FromManifests {
		a.Infof("Building from %s/", ztp.Folder)
	}
	a.WarnAboutRelease(resolved)
	return resolved, nil
}

// releaseName returns the release that is asked for, and by what.
func (a Assets) releaseName() (name, origin string) {
	inSettings, inManifests := a.Inputs.Releases()
	inLock := ""
	if a.lock != nil {
		inLock = a.lock.Request.Name
	}
	for _, choice := range []struct{ name, origin string }{
		{a.Release, string(option.Release)},
		{a.Getenv(ReleaseVariable), ReleaseVariable},
		{inSettings, config.SettingsFile},
		{inManifests, imageSetFile},
		{inLock, release.LockFile},
		{a.soleRelease(), "the bundle"},
	} {
		if name := strings.TrimSpace(choice.name); name != "" {
			return name, choice.origin
		}
	}
	return "", ""
}

// Version returns the release's version as far as it is known without a registry, or else zero.
func (a Assets) Version() version.Version {
	name, _ := a.releaseName()
	if a.lock != nil && a.lock.IsNamedBy(name) {
		return a.lock.Version
	}
	if bundled, _ := a.BundledRelease(); bundled.Version != "" {
		name = bundled.Version
	}
	return release.VersionOf(name)
}

// Repository returns that of the release image, or "" if no release is chosen.
func (a Assets) Repository() string {
	if bundled, _ := a.BundledRelease(); bundled.Source != "" {
		return pullspec.Repository(bundled.Source)
	}
	name, _ := a.releaseName()
	return release.Request{Name: name}.Repository()
}

// errorsDependOnRelease reports whether the errors might vanish once a registry has named the version.
func (a Assets) errorsDependOnRelease() bool {
	name, _ := a.releaseName()
	return name != "" && a.Version().IsZero() && !a.validate(version.Oldest()).HasErrors()
}

func (a Assets) resolveChosen(ctx context.Context) (Resolved, error) {
	name, origin := a.releaseName()
	if b := a.Supplies.Bundle; name == "" && b != nil {
		return Resolved{}, hint.Errorf("%w, and the bundle has: %s", ErrNoRelease, bundledNames(b)).
			WithHint("use %s, or set release in %s", option.Release, config.SettingsFile)
	}
	if name == "" {
		return Resolved{}, hint.Errorf("%w", ErrNoRelease).
			WithHint("use %s with a version or pull spec, as in %s, or put `release: 4.20.2` in %s",
				option.Release, option.Release.Is("4.20.2"), config.SettingsFile)
	}
	if origin == ReleaseVariable {
		a.Warnf("%s chooses the release: %s", ReleaseVariable, name)
	}
	if err := a.checkBundleIsWhole(); err != nil {
		return Resolved{}, err
	}
	a, err := a.WithRegistry(ctx)
	if err != nil {
		return Resolved{}, err
	}
	spec, err := a.Inputs.Spec()
	if err != nil {
		return Resolved{}, err
	}
	client, err := a.NewClient(spec)
	if err != nil {
		return Resolved{}, err
	}
	resolved, err := a.ResolveNamed(ctx, client, spec, name)
	if err != nil {
		return Resolved{}, err
	}
	_, inManifests := a.Inputs.Releases()
	if inManifests == "" || inManifests == name || inManifests == resolved.Release.Image {
		return resolved, nil
	}
	if other, err := a.lookUp(ctx, client, spec.Cluster, inManifests); err != nil || other.Digest() != resolved.Release.Digest() {
		return Resolved{}, hint.Errorf("%s: spec.releaseImage is %s, which is not the release that %s chooses, %s",
			a.Inputs.Position(imageSetFile, "spec.releaseImage"), inManifests, origin, name).
			WithHint("make them agree, or remove that file")
	}
	return resolved, nil
}

// NewClient returns a client that reaches the release as the hosts will.
func (a Assets) NewClient(spec site.Spec) (*release.Client, error) {
	registry := spec.Registry
	secret, err := pullsecret.Parse(string(registry.PullSecret))
	if err != nil {
		return nil, fmt.Errorf("invalid pull secret: %w", err)
	}
	cache, err := isocache.New(a.CacheDir)
	return &release.Client{
		Secret: secret, Mirrors: registry.Mirrors, CABundle: []byte(registry.TrustBundle),
		Bundle: a.Supplies.Bundle, Direct: directRoutes(spec.Server()),
		AllowSource: a.AllowSource, Cache: cache, Log: a.Logger, Progress: a.OnDownload,
	}, err
}

// ResolveNamed returns the site of a spec and a version or pull spec.
func (a Assets) ResolveNamed(ctx context.Context, client *release.Client, spec site.Spec, name string) (Resolved, error) {
	found, err := a.lookUp(ctx, client, spec.Cluster, name)
	if err != nil {
		return Resolved{}, err
	}
	a.Infof("Release %s: %s", found.Version, found.Image)
	return Resolved{Site: site.Site{Spec: spec, Release: found}, Client: client}, nil
}

func (a Assets) lookUp(ctx context.Context, client *release.Client, cluster site.Cluster, name string) (*release.Release, error) {
	request := requestFor(name, cluster)
	if a.lock != nil && a.lock.Satisfies(request) {
		return a.lock, nil
	}
	return a.resolveOnce(ctx, client, request)
}

func requestFor(name string, cluster site.Cluster) release.Request {
	return release.Request{Name: name, Architecture: cluster.Architecture, OSImageStream: cluster.OSImageStream}
}

// WarnAboutRelease names the known faults of a release, and the images that the hosts may fail to pull.
func (o Options) WarnAboutRelease(r Resolved) {
	v, rules := r.Release.Version, r.Registry.Mirrors.OnHosts()
	if !v.HasAuth() {
		o.Warnf("Release %s has no authentication: during the install, anyone who reaches the rendezvous host "+
			"can read the cluster's credentials; keep that network closed, or use 4.17 or later", v)
	}
	if v.IsNewerThanKnown() {
		o.Warnf("Release %s is newer than this bareboot knows, and gets the newest rules that it has; look for a newer bareboot", v)
	}
	if v.IsBrokenOKD() {
		o.Warnf("OKD %s is reported not to install this way, because its database does not start; use 4.19 or later", v.MajorMinor())
	}
	if r.Release.IsMulti && !v.HasMultiArchLookup() {
		o.Warnf("The service of release %s may not read a multi-architecture release; use one for a single architecture", v)
	}
	var seen []string
	for _, image := range r.Release.HostImages() {
		repository := pullspec.Repository(image)
		mirrors, _ := rules.For(repository)
		if slices.Contains(seen, repository) || len(mirrors) > 0 {
			continue
		}
		seen = append(seen, repository)
		if rules.Any() && !rules.IsMirror(repository) {
			o.Warnf("No mirror covers %s, so the hosts will pull from there; if they cannot reach it, add it to imageDigestSources",
				repository)
		}
		if _, hasCredentials := r.Client.Secret.For(repository); !hasCredentials && strings.HasSuffix(repository, "-art-dev") {
			o.Warnf("The pull secret has no entry for %s, so the hosts cannot pull the release's images and the install will fail; "+
				"paste your whole pull secret", pullspec.Host(repository))
		}
	}
}
