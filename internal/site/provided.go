package site

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/format/noproxy"
	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

// Supplies is what a site gets from outside its files.
type Supplies struct {
	// BundlePath is where the bundle should be, and Bundle is nil if it is not.
	BundlePath string
	Bundle     *bundle.Bundle
	// Signatures are the bundle's ConfigMaps.
	Signatures []ztp.File
	// Registry is the CA and the login of the site server's, if that has one.
	Registry identity.Registry
	// Release is the one to install, as far as it is known.
	Release version.Version
}

// provided adds a bundle and a site server to the files, as the user would have to by hand.
// Adding them twice changes nothing, so manifests that bareboot wrote can be input.
type provided struct {
	server   Server
	supplies Supplies
	// byTag becomes a manifest only once the release is known, on which its policies depend.
	byTag mirror.Rules
}

// With returns the inputs with all that follows from a bundle and a site server. Validation sees it as it sees the user's own values.
func (in Inputs) With(supplies Supplies) Inputs {
	if in.ConfigsToCompare != nil {
		in.ConfigsToCompare = new(in.ConfigsToCompare.With(supplies))
	}
	cfg := *in.config
	cfg.Settings.Bundle = supplies.BundlePath
	in.config = &cfg
	if cfg.Install == nil {
		return in
	}
	p := &provided{server: fromConfigs(&cfg).Server(), supplies: supplies}
	in.provided = p
	cfg.Install = new(*cfg.Install)
	files := supplies.Signatures
	if p.server.HasRegistry {
		files = slices.Concat(files, p.addRegistry(&cfg))
	}
	cfg.ExtraManifests = slices.Clone(cfg.ExtraManifests)
	for _, file := range files {
		if !slices.ContainsFunc(cfg.ExtraManifests, func(own config.File) bool { return isSameObject(own.Data, file.Data) }) {
			cfg.ExtraManifests = append(cfg.ExtraManifests, config.File(file))
		}
	}
	return in
}

// addRegistry returns the manifests that go with it.
func (p *provided) addRegistry(cfg *config.Config) []ztp.File {
	install := cfg.Install
	install.PullSecret = config.Secret(p.withLogin(string(install.PullSecret)))
	install.AdditionalTrustBundle = p.withCA(install.AdditionalTrustBundle)
	if install.Proxy != nil {
		install.Proxy = new(config.Proxy(p.withException(ztp.Proxy(*install.Proxy))))
	}
	if p.supplies.Bundle == nil {
		return nil
	}
	mirrored := mirroredAt(p.supplies.Bundle, p.server.RegistryHost, p.supplies.Release)
	own := mirrorsOf(install)
	install.ImageDigestSources = slices.Clone(install.ImageDigestSources)
	for _, rule := range mirrored.byDigest {
		// Only the longest source counts, and this one must not hide a shorter one of the user's.
		mirrors, isBlocked := own.For(rule.Source)
		source := config.ImageDigestSource{Source: rule.Source, Mirrors: slices.Concat(rule.Mirrors, mirrors)}
		if isBlocked {
			source.SourcePolicy = mirror.NeverContactSource
		}
		install.ImageDigestSources = append(install.ImageDigestSources, source)
	}
	p.byTag = mirrored.byTag
	if !hasMarketplace(cfg) {
		return nil
	}
	return append(mirrored.catalogSources(), noDefaultCatalogs())
}

// hasMarketplace reports whether the cluster has the API and the namespace of catalogs.
func hasMarketplace(cfg *config.Config) bool {
	install := *cfg.Install
	if set, err := ztp.Parse(ztpFiles(cfg.Manifests)); err == nil && set.AgentClusterInstall != nil {
		_ = json.Unmarshal([]byte(set.AgentClusterInstall.Metadata.Annotations[ztp.OverridesAnnotation]), &install) // it may have none
	}
	capabilities := cmp.Or(install.Capabilities, &config.Capabilities{})
	return capabilities.BaselineCapabilitySet != "None" || slices.Contains(capabilities.AdditionalEnabledCapabilities, "marketplace")
}

// isSameObject lets a manifest of the user's take the place of one that bareboot would add.
func isSameObject(a, b []byte) bool {
	var first, second struct {
		Kind     string
		Metadata struct{ Name, Namespace string }
	}
	// The user's can be many and large, so most are not parsed.
	mayBeSame := yaml.Unmarshal(b, &second) == nil && bytes.Contains(a, []byte(second.Kind))
	return mayBeSame && yaml.Unmarshal(a, &first) == nil && first == second
}

func (p *provided) withLogin(secret string) string {
	return pullsecret.Merge(secret, pullsecret.Of(p.server.RegistryHost, p.supplies.Registry.User, p.supplies.Registry.Password))
}

func (p *provided) withCA(bundle string) string {
	ca := p.supplies.Registry.CA.Certificate
	if strings.Contains(bundle, strings.TrimSpace(ca)) {
		return bundle
	}
	return strings.TrimLeft(strings.TrimRight(bundle, "\n")+"\n"+ca, "\n")
}

func (p *provided) withException(proxy ztp.Proxy) ztp.Proxy {
	if proxy != (ztp.Proxy{}) {
		proxy.NoProxy = noproxy.With(proxy.NoProxy, p.server.registryHostname())
	}
	return proxy
}

// complete adds what the configs cannot hold, and repeats the rest in the user's own manifests.
func (p *provided) complete(spec Spec) Spec {
	if p == nil {
		return spec
	}
	if address := p.server.Address.String(); p.server.HasNTP && !slices.Contains(spec.Live.NTPSources, address) {
		spec.Live.NTPSources = append(slices.Clone(spec.Live.NTPSources), address)
	}
	if p.server.HasRegistry {
		spec.Live.Proxy, spec.Registry.TagMirrors = p.withException(spec.Live.Proxy), p.byTag
		// The service reads the release from the first mirror alone.
		isOurs := func(location string) bool { return strings.HasPrefix(location, p.server.RegistryHost+"/") }
		for i, rule := range spec.Registry.Mirrors {
			others := slices.DeleteFunc(slices.Clone(rule.Mirrors), isOurs)
			ours := slices.DeleteFunc(rule.Mirrors, func(location string) bool { return !isOurs(location) })
			spec.Registry.Mirrors[i].Mirrors = append(ours, others...)
		}
	}
	if set := spec.Install.Manifests; set != nil {
		p.completeManifests(set, spec)
	}
	return spec
}

func (p *provided) completeManifests(set *ztp.Set, spec Spec) {
	env := &set.InfraEnv.Spec
	env.AdditionalNTPSources, env.Proxy = spec.Live.NTPSources, spec.Live.Proxy
	if !p.server.HasRegistry {
		return
	}
	set.Secret.StringData = map[string]string{ztp.PullSecretKey: string(spec.Registry.PullSecret)}
	if withCA := p.withCA(env.AdditionalTrustBundle); len(withCA) <= ztp.MaxTrustBundle {
		env.AdditionalTrustBundle = withCA
	}
	if install := set.AgentClusterInstall; install != nil {
		install.Spec.Proxy = p.withException(install.Spec.Proxy)
	}
}
