package build

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/store/redact"
)

// checkOwner refuses the identity of another cluster, whose administrator would also be this one's.
func (p *Plan) checkOwner(state assetdir.State) error {
	if id := state.Identity; id != nil && p.joining == nil && id.Cluster != "" && id.Cluster != p.cluster() && !p.NewIdentity {
		return fmt.Errorf("the identity in %s belongs to cluster %s, not %s; if that cluster is in use, keep a copy of this directory, then give --new-identity to replace its keys and auth/",
			assetdir.Folder, id.Cluster, p.cluster())
	}
	return nil
}

// ensureIdentity gives the state an identity, unless it has one to keep.
func ensureIdentity(state *assetdir.State, options Options) (err error) {
	if state.Identity != nil && !options.NewIdentity {
		return nil
	}
	if options.NewIdentity {
		if holders := state.Rollout.Holders(""); len(holders) > 0 && (assetdir.Scope{Dir: options.Dir}).IsServed() {
			return fmt.Errorf("the identity is in use: another bareboot serves its image to %s; let that install end, or use another --dir", strings.Join(holders, ", "))
		}
		rememberFormer(state)
		state.Install, state.Rollout = assetdir.Install{}, assetdir.Rollout{}
	}
	state.Identity, err = identity.New()
	return err
}

// renewRefusedTokens replaces only tokens that no image of this release could have used.
func (p *Plan) renewRefusedTokens(id *identity.Identity) (err error) {
	if !id.Tokens.RefusedBy(p.Release.Version) {
		return nil
	}
	p.Logger.Warn(fmt.Sprintf("Release %s refuses the stored tokens, so this image gets new ones; boot every host from it, since an earlier image cannot install", p.Release.Version))
	id.Tokens, err = identity.NewTokens(id.InfraEnvID, time.Time{})
	return err
}

// rememberFormer keeps the servers of a cluster that may be left running, so that the gate can refuse them to a cluster of another name.
func rememberFormer(state *assetdir.State) {
	name := state.ClusterName()
	if name == "" {
		return
	}
	var hosts []assetdir.HostID
	if state.Rollout.HasBegun || state.IsInstalled() {
		hosts = slices.Clone(state.Install.Hosts)
	}
	for _, key := range slices.Sorted(maps.Keys(state.Rollout.Records)) {
		hosts = append(hosts, state.Rollout.Records[key].Host)
	}
	if hosts = append(hosts, state.Nodes.Rollout.Added...); len(hosts) > 0 {
		state.Former = append(state.Former, assetdir.FormerCluster{Name: name, Hosts: hosts})
	}
	state.Nodes = assetdir.Nodes{}
}

// StageAuth stages auth/ for the cluster in the directory's state.
func StageAuth(dir *assetdir.Dir) error {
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

// Certificates writes the signers to tls/, and returns the paths. Later images use the same ones.
func Certificates(ctx context.Context, options Options) ([]string, error) {
	options = options.WithDefaults()
	dir, err := OpenDir(ctx, options)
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

// Secrets returns the secrets of a directory, as far as its files can be read.
func Secrets(options Options) []string {
	options = options.WithDefaults()
	known := redact.InDirectory(options.Dir, options.Getenv)
	if state, err := assetdir.ReadState(options.Dir); err == nil && state.Identity != nil {
		known = append(known, state.Identity.KubeadminPassword, state.Identity.KubeadminHash)
	}
	return known
}
