package build

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/arch"
	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/render/manifests"
	"github.com/bareboot/bareboot/internal/store/isocache"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

const imageSetFile = ztp.Folder + "/" + ztp.ClusterImageSetFile

// ErrNoRelease is the failure of a plan for which nothing names a release.
var ErrNoRelease = errors.New("no release is chosen; give --release with a version or pull spec, as in --release 4.20.2, or put `release: 4.20.2` in " + config.SettingsFile)

// releaseName returns the release that is asked for, and by what.
func (p *Plan) releaseName() (name, origin string) {
	choices := [][2]string{
		{p.Options.Release, "--release"}, {p.Getenv(releaseVariable), releaseVariable},
		{p.Settings.Release, config.SettingsFile}, {p.GivenRelease(), imageSetFile},
	}
	if p.lock != nil {
		choices = append(choices, [2]string{p.lock.Request.Name, release.LockFile})
	}
	for _, choice := range choices {
		if name := strings.TrimSpace(choice[0]); name != "" {
			return name, choice[1]
		}
	}
	return "", ""
}

// Version returns the release's version, as far as it is known.
func (p *Plan) Version() version.Version {
	if p.Release != nil {
		return p.Release.Version
	}
	name, _ := p.releaseName()
	if p.lock != nil && (name == p.lock.Request.Name || name == p.lock.Image) {
		return p.lock.Version
	}
	return release.VersionOf(name)
}

// dependsOnRelease reports whether the errors might vanish once a registry has named the version.
func (p *Plan) dependsOnRelease() bool {
	name, _ := p.releaseName()
	return name != "" && p.Version().IsZero() && !p.validate(version.Oldest(), nil).HasErrors()
}

func (p *Plan) newClient() error {
	secret, err := pullsecret.Parse(string(p.Install.PullSecret))
	if err != nil {
		return err
	}
	cache, err := isocache.New(p.CacheDir)
	p.client = &release.Client{
		Secret: secret, Mirrors: manifests.Mirrors(p.Config), CABundle: []byte(p.Install.AdditionalTrustBundle),
		AllowSource: p.AllowSource, Cache: cache, Log: p.Logger, Progress: p.OnDownload,
	}
	return err
}

func (p *Plan) resolve(ctx context.Context) error {
	name, origin := p.releaseName()
	if name == "" {
		return ErrNoRelease
	}
	if origin == releaseVariable {
		p.Logger.Warn(fmt.Sprintf("%s chooses the release: %s", releaseVariable, name))
	}
	if err := p.newClient(); err != nil {
		return err
	}
	var err error
	if p.Release, err = p.lookUp(ctx, name); err != nil {
		return err
	}
	if given := p.GivenRelease(); given != "" && given != name && given != p.Release.Image {
		if other, err := p.lookUp(ctx, given); err != nil || other.Digest() != p.Release.Digest() {
			return fmt.Errorf("%s: spec.releaseImage is %s, which is not the release that %s chooses, %s; make them agree, or remove that file",
				p.Position(imageSetFile, "spec.releaseImage"), given, origin, name)
		}
	}
	p.Logger.Info(fmt.Sprintf("Release %s: %s", p.Release.Version, p.Release.Image))
	return nil
}

func (p *Plan) lookUp(ctx context.Context, name string) (*release.Release, error) {
	request := release.Request{Name: name, Architecture: arch.RPM(p.Install.ControlPlane.Architecture), OSImageStream: p.Install.OSImageStream}
	if p.lock != nil && p.lock.Satisfies(request) {
		return p.lock, nil
	}
	return p.client.Resolve(ctx, request)
}

func (p *Plan) warnAboutRelease() {
	v, rules := p.Release.Version, p.Manifests.Mirrors
	warn := func(applies bool, format string, args ...any) {
		if applies {
			p.Logger.Warn(fmt.Sprintf(format, args...))
		}
	}
	warn(!v.HasAuth(), "Release %s has no authentication: during the install, anyone who reaches the rendezvous host can read the cluster's credentials; keep that network closed, or use 4.17 or later", v)
	warn(v.IsNewerThanKnown(), "Release %s is newer than this bareboot knows, and gets the newest rules that it has; look for a newer bareboot", v)
	warn(v.IsBrokenOKD(), "OKD %s is reported not to install this way, because its database does not start; use 4.19 or later", v.MajorMinor())
	warn(p.Release.IsMulti && !v.HasMultiArchLookup(), "The service of release %s may not read a multi-architecture release; use one for a single architecture", v)
	var seen []string
	for _, image := range p.Release.HostImages() {
		repository := release.Repository(image)
		if slices.Contains(seen, repository) {
			continue
		}
		seen = append(seen, repository)
		mirrors, _ := rules.For(repository)
		_, hasLogin := p.client.Secret.For(repository)
		warn(rules.Any() && len(mirrors) == 0 && !rules.IsMirror(repository),
			"No mirror covers %s, so the hosts will pull from there; if they cannot reach it, add it to imageDigestSources", repository)
		warn(len(mirrors) == 0 && !hasLogin && strings.HasSuffix(repository, "-art-dev"),
			"The pull secret has no entry for %s, so the hosts cannot pull the release's images and the install will fail; paste your whole pull secret", release.Host(repository))
	}
}

// AuditRelease asks for the release's images, and for the signatures that its nodes will demand.
func (p *Plan) AuditRelease(ctx context.Context) (release.Findings, error) {
	var signed []string
	if p.Getenv(imagePolicyVariable) == "" && !slices.Contains(p.SkipChecks, "release-signatures") {
		signed = p.Release.SignedRepositories(p.Install.FeatureSet)
	}
	return p.client.Audit(ctx, p.Release, signed)
}
