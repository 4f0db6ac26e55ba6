package build

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/render/ignition"
	"github.com/bareboot/bareboot/internal/render/manifests"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

// Registry is how this machine reads the release, beyond what the cluster knows.
type Registry struct {
	Logins   pullsecret.Secret
	CABundle []byte
	Insecure bool
}

// ReadNodes reads and checks the files for adding nodes, without the network.
func ReadNodes(options Options, single config.SingleNode) (*Plan, error) {
	p := &Plan{Options: options.WithDefaults()}
	var err error
	if p.state, err = assetdir.ReadState(p.Dir); err != nil {
		return nil, err
	}
	// The lock only saves a look-up, if the cluster still runs that release.
	p.lock, _ = release.ReadLock(assetdir.Path(p.Dir, release.LockFile))
	p.Config = config.LoadNodes(p.Dir, single)
	p.Diagnostics = p.validate(version.Version{}, p.SkipChecks)
	return p, p.Report()
}

// Join completes a plan of ReadNodes with what the running cluster says.
func (p *Plan) Join(ctx context.Context, cluster *config.InstallConfig, joining *ignition.Joining, releaseImage string, registry Registry) (err error) {
	p.Install, p.joining = cluster, joining
	if err := p.newClient(); err != nil {
		return fmt.Errorf("the cluster's pull secret: %w", err)
	}
	maps.Copy(p.client.Secret, registry.Logins)
	p.client.CABundle, p.client.Insecure = append(append(p.client.CABundle, '\n'), registry.CABundle...), registry.Insecure
	if p.Release, err = p.lookUp(ctx, releaseImage); err != nil {
		return err
	}
	p.Logger.Info(fmt.Sprintf("Release %s: %s", p.Release.Version, p.Release.Image))
	if p.Manifests, err = manifests.Generate(p.Config, p.Release.Version, p.Release.Image); err == nil {
		p.warnAboutRelease()
	}
	return err
}

// NodeFiles writes the ISO, under another name if one is given, or else the PXE files. It returns their paths.
func (p *Plan) NodeFiles(ctx context.Context, name string, pxe bool) ([]string, error) {
	return p.write(ctx, func(j *job) ([]string, error) {
		if pxe {
			return j.stagePXE(ctx, "")
		}
		return j.stageFull(ctx, cmp.Or(name, j.name+".iso"))
	})
}

// adoptNodes keeps tokens that have a day left or that a booted host uses, so that its image can still be served and followed.
func (p *Plan) adoptNodes(state *assetdir.State, system *ignition.System) (err error) {
	const lifetime, leastLeft = 48 * time.Hour, 24 * time.Hour
	nodes := &state.Nodes
	left := time.Until(nodes.Tokens.Expiry)
	isInUse := left > 0 && len(nodes.Rollout.Holders("")) > 0
	isUnusable := nodes.Tokens.Check() != nil || nodes.Tokens.RefusedBy(p.Release.Version)
	if nodes.ClusterID != p.joining.ID || left < leastLeft && !isInUse || isUnusable {
		nodes.ClusterID, nodes.InfraEnvID = p.joining.ID, uuid.NewString()
		nodes.Tokens, err = identity.NewTokens(nodes.InfraEnvID, time.Now().UTC().Add(lifetime).Truncate(time.Second))
	}
	nodes.Cluster, nodes.Version, nodes.Hosts = strings.TrimPrefix(p.joining.APIHost, "api."), p.Release.Version, describeHosts(p.Servers())
	nodes.IsFromFlags = !p.Has(config.NodesConfigFile, "hosts")
	system.Identity = &identity.Identity{Cluster: nodes.Cluster, InfraEnvID: nodes.InfraEnvID, Tokens: nodes.Tokens}
	p.Logger.Info("The image expires at " + nodes.Tokens.Expiry.Format(time.RFC3339))
	return err
}
