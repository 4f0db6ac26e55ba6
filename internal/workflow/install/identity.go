package install

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow"
)

// CreateCertificates writes the signers to tls/, and returns the paths. Later images use the same ones.
func CreateCertificates(ctx context.Context, options workflow.Options) ([]string, error) {
	options = options.WithDefaults()
	dir, err := options.OpenDir(ctx)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	if err := ensureIdentity(&dir.State, options); err != nil {
		return nil, err
	}
	var paths []string
	files := dir.State.Identity.SignerFiles()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := dir.Write("tls/"+name, files[name], assetdir.Secret); err != nil {
			return nil, err
		}
		paths = append(paths, dir.Path("tls/"+name))
	}
	return paths, dir.Commit()
}

// claimIdentity gives the state an identity that belongs to the site's cluster, with tokens that its release accepts.
func claimIdentity(state *assetdir.State, s site.Site, options workflow.Options) error {
	// Another run may have been first.
	if err := checkOwner(*state, s.Cluster, options); err != nil {
		return err
	}
	if err := ensureIdentity(state, options); err != nil {
		return err
	}
	id := state.Identity
	id.Cluster = s.Cluster.Domain()
	// Only tokens that no image of this release could have used are replaced.
	if !id.Tokens.RefusedBy(s.Release.Version) {
		return nil
	}
	options.Warnf("Release %s refuses the stored tokens, so this image gets new ones; "+
		"boot every host from it, since an earlier image cannot install", s.Release.Version)
	tokens, err := identity.NewTokens(id.InfraEnvID, time.Time{})
	id.Tokens = tokens
	return err
}

// checkOwner refuses the identity of another cluster, whose administrator would also be this one's.
func checkOwner(state assetdir.State, cluster site.Cluster, options workflow.Options) error {
	id := state.Identity
	if id == nil || id.Cluster == "" || id.Cluster == cluster.Domain() || options.NewIdentity {
		return nil
	}
	return hint.Errorf("the identity in %s belongs to cluster %s, not %s", assetdir.Folder, id.Cluster, cluster.Domain()).
		WithHint("if that cluster is in use, keep a copy of this directory, then use %s to replace its keys and auth/", option.NewIdentity)
}

// ensureIdentity gives the state an identity, unless it has one to keep.
func ensureIdentity(state *assetdir.State, options workflow.Options) error {
	if state.Identity != nil && !options.NewIdentity {
		return nil
	}
	if options.NewIdentity {
		if holders := state.Rollout.Holders(""); len(holders) > 0 && assetdir.InstallScope(options.Dir).IsServed() {
			return hint.Errorf("the identity is in use: another bareboot serves its image to %s", strings.Join(holders, ", ")).
				WithHint("let that install end, or use another %s", option.Dir)
		}
		rememberFormerCluster(state)
		state.Install = assetdir.Install{}
		state.Rollout = assetdir.Rollout{}
	}
	id, err := identity.New()
	state.Identity = id
	return err
}

// rememberFormerCluster keeps the servers of a cluster that may still run, so that the gate can refuse them to another cluster.
func rememberFormerCluster(state *assetdir.State) {
	name := state.ClusterName()
	if name == "" {
		return
	}
	if hosts := state.Members(); len(hosts) > 0 {
		state.Former = append(state.Former, assetdir.FormerCluster{Name: name, Hosts: hosts})
	}
	state.Nodes = assetdir.Nodes{}
}

// stageAuth stages auth/ for the cluster in the directory's state.
func stageAuth(dir *assetdir.Dir) error {
	id, install := dir.State.Identity, dir.State.Install
	kubeconfig, err := id.Kubeconfig(install.ClusterName, install.IngressCA)
	if err != nil {
		return err
	}
	if err := dir.Write(assetdir.KubeconfigFile, kubeconfig, assetdir.Secret); err != nil {
		return err
	}
	return dir.Write(assetdir.PasswordFile, []byte(id.KubeadminPassword), assetdir.Secret)
}
