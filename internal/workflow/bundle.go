package workflow

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/config"
)

// bundlePath returns "" for a site without a bundle. The setting starts from the asset directory.
func (a Assets) bundlePath() string {
	path := a.files.Settings().Bundle
	if path != "" && !filepath.IsAbs(path) {
		path = filepath.Join(a.Dir, path)
	}
	return cmp.Or(a.Bundle, path)
}

// Supply adds the bundle and the site server to the files. A bundle that is away is a diagnostic, since not every command needs it.
func (a Assets) Supply() (Assets, error) {
	a.Inputs, a.Supplies = a.files, site.Supplies{BundlePath: a.bundlePath()}
	server := a.files.Settings().SiteServer
	if a.Supplies.BundlePath == "" && server == nil {
		return a, nil
	}
	if a.Supplies.BundlePath != "" {
		a.Supplies.Bundle, a.BundleErr = a.openBundle(a.Supplies.BundlePath)
	}
	if a.Supplies.Bundle != nil {
		a.Supplies.Signatures, a.BundleErr = site.SignatureConfigMaps(a.Supplies.Bundle)
	}
	if server.Runs(config.ServiceRegistry) {
		stored, err := assetdir.ReadRegistry(a.Dir)
		if err != nil {
			return Assets{}, err
		}
		// Loading writes nothing, so until WithRegistry stores one, another stands in.
		if a.lacksRegistry = stored == nil; a.lacksRegistry {
			stored = new(identity.Registry)
			if *stored, err = identity.NewRegistry(); err != nil {
				return Assets{}, err
			}
		}
		a.Supplies.Registry = *stored
	}
	a.Supplies.Release = a.Version()
	a.Inputs = a.files.With(a.Supplies)
	return a, nil
}

// Supplied is Supply for files that are not written yet.
func Supplied(options Options, files site.Inputs) (site.Inputs, error) {
	a, err := Assets{Options: options, files: files, Inputs: files}.Supply()
	return a.Inputs, err
}

// WithRegistry gives the site server's registry its lasting CA and login, unless it has them or is not used.
func (a Assets) WithRegistry(ctx context.Context) (Assets, error) {
	if !a.lacksRegistry {
		return a, nil
	}
	dir, err := a.OpenDir(ctx)
	if err != nil {
		return Assets{}, err
	}
	defer dir.Close()
	stored, err := dir.EnsureRegistry()
	if err != nil {
		return Assets{}, err
	}
	a.Supplies.Registry, a.lacksRegistry = *stored, false
	a.Inputs = a.files.With(a.Supplies)
	return a, dir.Commit()
}

// soleRelease returns the version of a bundle's releases, or "" if there are several or none.
func (a Assets) soleRelease() (name string) {
	if a.Supplies.Bundle == nil {
		return ""
	}
	for _, each := range a.Supplies.Bundle.Releases() {
		if name != "" && name != each.Version {
			return ""
		}
		name = each.Version
	}
	return name
}

// bundledNames lists the releases to choose from.
func bundledNames(b *bundle.Bundle) string {
	var names []string
	for _, each := range b.Releases() {
		names = append(names, each.Tag)
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

// BundledRelease returns the chosen release in the bundle. It is zero if there is no bundle, or no choice yet.
func (a Assets) BundledRelease() (bundle.Release, error) {
	b := a.Supplies.Bundle
	name, _ := a.releaseName()
	spec, err := a.Inputs.Spec()
	if b == nil || name == "" || err != nil || spec.Cluster.Architecture == "" || release.CheckName(name) != nil {
		return bundle.Release{}, nil //nolint:nilerr // validation reports those
	}
	// A bundle may hold operators alone, for a cluster that gets its release from elsewhere.
	if len(b.Releases()) == 0 && len(b.Catalogs()) > 0 {
		return bundle.Release{}, nil
	}
	request := requestFor(name, spec.Cluster)
	if a.lock != nil && a.lock.Satisfies(request) {
		request.Name = a.lock.Image
	}
	return request.InBundle(b)
}

// bundleDiagnostics reports a bundle that is away, or that lacks the release.
func (a Assets) bundleDiagnostics() config.Diagnostics {
	err := a.BundleErr
	if err == nil {
		_, err = a.BundledRelease()
	}
	if err == nil {
		return a.missingOperators()
	}
	return config.Diagnostics{a.bundleDiagnostic(err)}
}

// missingOperators names those that the site's own registry will not have. The files' checks report a bundle without a catalog.
func (a Assets) missingOperators() (found config.Diagnostics) {
	settings := a.Inputs.Settings()
	if a.Supplies.Bundle == nil || !settings.SiteServer.Runs(config.ServiceRegistry) || a.Skips(CheckOperator) {
		return nil
	}
	packages := a.Supplies.Bundle.Packages()
	for i, operator := range settings.Operators {
		if field := fmt.Sprintf("operators[%d].name", i); len(packages) > 0 && !slices.Contains(packages, operator.Name) {
			found = append(found, config.Diagnostic{
				Position: a.Inputs.Position(config.SettingsFile, field), Field: field, Severity: config.SeverityWarning, WillFail: true,
				Check: CheckOperator, Message: "the bundle's catalogs lack " + operator.Name + ", so the install will fail",
				Remedy: "add it to the packages of oc-mirror's config, and mirror again",
			})
		}
	}
	return found
}

func (a Assets) bundleDiagnostic(err error) config.Diagnostic {
	message, remedy := hint.Split(err)
	return config.Diagnostic{
		Position: a.Inputs.Position(config.SettingsFile, "bundle"), Severity: config.SeverityError,
		Check: CheckBundle, Field: "bundle", Message: message, Remedy: remedy,
	}
}

// checkBundleIsWhole finds a half-copied bundle. It reads no layer, as the preflight does.
func (a Assets) checkBundleIsWhole() error {
	chosen, err := a.BundledRelease()
	if err != nil || chosen.Digest == "" || a.Skips(CheckBundle) {
		return err
	}
	b := a.Supplies.Bundle
	return a.CheckOnce(b, "sizes "+chosen.Digest, func() error { return b.CheckSizes(b.ImagesOf(chosen)) })
}

// directRoutes has the site's own registry, which neither this machine's DNS nor its proxy may know.
func directRoutes(server site.Server) map[string]netip.AddrPort {
	if !server.HasRegistry {
		return nil
	}
	return map[string]netip.AddrPort{server.RegistryHost: server.Registry}
}
