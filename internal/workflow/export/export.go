// Package export writes a site's files for other systems: an ACM or MCE hub, DNS, a load balancer and Ansible.
package export

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	"github.com/bareboot/bareboot/internal/render/hub"
	"github.com/bareboot/bareboot/internal/render/sitefiles"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
)

// HubManifests writes hub-manifests/, and returns the paths.
func HubManifests(ctx context.Context, options workflow.Options) ([]string, error) {
	assets, resolved, err := workflow.LoadSite(ctx, options)
	if err != nil {
		return nil, err
	}
	files, err := hub.Files(resolved.Site, assets.Endpoint, assets.Warnf)
	if err != nil {
		return nil, err
	}
	return assets.ReplaceDirectory(ctx, hub.Directory, files)
}

// SiteFiles writes site-files/, and returns the paths. It needs no network.
func SiteFiles(ctx context.Context, options workflow.Options, loadBalancers []string) ([]string, error) {
	assets, err := workflow.Load(options)
	if err != nil {
		return nil, err
	}
	// These files may be wanted because the bundle's disk has gone.
	found := slices.DeleteFunc(assets.Diagnostics, func(d config.Diagnostic) bool { return d.Check == workflow.CheckBundle })
	if err := assets.Report(found); err != nil {
		return nil, err
	}
	spec, err := assets.Inputs.Spec()
	if err != nil {
		return nil, err
	}
	added, err := assets.NodesToAdd()
	if err != nil {
		return nil, err
	}
	var addresses []netip.Addr
	for _, text := range loadBalancers {
		address, err := netip.ParseAddr(text)
		if err != nil || address.Zone() != "" {
			return nil, hint.Errorf("invalid IP address %q", text).WithHint("write it as in %s", option.LoadBalancers.Is("192.0.2.5"))
		}
		addresses = append(addresses, address)
	}
	files, err := sitefiles.Files(spec, append(added, assets.AddedNodes()...), addresses, assets.Warnf)
	if err != nil {
		return nil, err
	}
	if b, server := assets.Supplies.Bundle, spec.Server(); b != nil && server.HasRegistry {
		if assets, err = assets.WithRegistry(ctx); err != nil {
			return nil, err
		}
		blocks := spec.Blocks(cmp.Or(assets.State.Install.Version, assets.Version()))
		resources, err := site.ClusterResources(b, server.RegistryHost, blocks)
		if err != nil {
			return nil, err
		}
		var text []byte
		for _, file := range resources {
			text = slices.Concat(text, []byte("---\n"), file.Data)
		}
		files.Public("cluster-resources.yaml", text)
		files.Public("registry-ca.crt", []byte(assets.Supplies.Registry.CA.Certificate))
	}
	return assets.ReplaceDirectory(ctx, "site-files/", files)
}
