// Package install has the workflows of a new cluster: its boot media, booting its hosts, following it, and taking it down.
package install

import (
	"context"
	"errors"
	"strings"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/media/configimage"
	"github.com/bareboot/bareboot/internal/render/ignition"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/image"
)

// CreateImage writes the ISO, auth/ and rendezvousIP. It returns the ISO's path, and that of a minimal one's root file system.
func CreateImage(ctx context.Context, options workflow.Options) ([]string, error) {
	recipe, err := loadForMedia(ctx, options)
	if err != nil {
		return nil, err
	}
	return recipe.WriteISO(ctx, "")
}

// UpdateImage is CreateImage, but leaves alone an ISO that has all that a new one would. It reports whether it did.
func UpdateImage(ctx context.Context, options workflow.Options) (paths []string, wasCurrent bool, err error) {
	recipe, err := loadForMedia(ctx, options)
	if err != nil {
		return nil, false, err
	}
	if paths, err = recipe.KeepISO(ctx); !errors.Is(err, image.ErrOutdated) {
		return paths, err == nil, err
	}
	paths, err = recipe.WriteISO(ctx, "")
	return paths, false, err
}

// CreatePXEFiles writes boot-artifacts/, auth/ and rendezvousIP, and returns the paths of the first.
func CreatePXEFiles(ctx context.Context, options workflow.Options) ([]string, error) {
	recipe, err := loadForMedia(ctx, options)
	if err != nil {
		return nil, err
	}
	return recipe.WritePXE(ctx, image.ArtifactsDirectory)
}

// CreateConfigImage writes the ISO that gives unconfigured hosts their cluster, auth/ and rendezvousIP. It returns the ISO's path.
func CreateConfigImage(ctx context.Context, options workflow.Options) ([]string, error) {
	recipe, err := loadForMedia(ctx, options)
	if err != nil {
		return nil, err
	}
	assets, s := recipe.Assets, recipe.Site.Site
	if s.Settings.Ignition != "" {
		assets.Warnf("A config image does not hold %s; it belongs in the unconfigured Ignition config", s.Settings.Ignition)
	}
	return writeSecret(ctx, assets.Options, "agentconfig.noarch.iso", func(dir *assetdir.Dir) ([]byte, error) {
		system, _, err := recipe.Compose(dir)
		if err != nil {
			return nil, err
		}
		if len(system.KernelArgs) > 0 {
			assets.Warnf("A config image cannot add kernel arguments; the hosts must have booted with %s",
				strings.Join(system.KernelArgs, " "))
		}
		archive, err := ignition.ForConfigImage(s, system).Archive()
		return configimage.Pack(archive), err
	})
}

// CreateUnconfiguredIgnition writes the config of a host that waits for a config image, and returns its path.
func CreateUnconfiguredIgnition(ctx context.Context, options workflow.Options) ([]string, error) {
	assets, err := workflow.LoadUnconfigured(options)
	if err != nil {
		return nil, err
	}
	resolved, err := assets.Resolve(ctx)
	if err != nil {
		return nil, err
	}
	s := resolved.Site
	network, err := ignition.Network(ctx, s.Hosts)
	if err != nil {
		return nil, err
	}
	return writeSecret(ctx, assets.Options, "unconfigured-agent.ign", func(dir *assetdir.Dir) ([]byte, error) {
		if err := stageLock(dir, s.Release); err != nil {
			return nil, err
		}
		return ignition.Compose(ignition.Base(s), network, ignition.Unconfigured(s)).Ignition()
	})
}

func writeSecret(ctx context.Context, options workflow.Options, name string, render func(*assetdir.Dir) ([]byte, error)) ([]string, error) {
	dir, err := options.OpenDir(ctx)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	content, err := render(dir)
	if err != nil {
		return nil, err
	}
	if err := dir.Write(name, content, assetdir.Secret); err != nil {
		return nil, err
	}
	return []string{dir.Path(name)}, dir.Commit()
}

// LoadRecipe reads the files, and resolves their release.
func LoadRecipe(ctx context.Context, options workflow.Options) (image.Recipe, error) {
	assets, resolved, err := workflow.LoadSite(ctx, options)
	if err != nil {
		return image.Recipe{}, err
	}
	return newRecipe(ctx, assets, resolved)
}

// loadForMedia is for media that the user boots later, when no command checks the site server.
func loadForMedia(ctx context.Context, options workflow.Options) (image.Recipe, error) {
	recipe, err := LoadRecipe(ctx, options)
	if err != nil {
		return recipe, err
	}
	if address := recipe.Site.Server().Address; address.IsValid() {
		recipe.Assets.Infof("The hosts need `bareboot site serve` on %s when they boot, and for as long as the cluster lives", address)
	}
	return recipe, nil
}

// newRecipe fails on all that it can find before a base ISO is fetched.
func newRecipe(ctx context.Context, assets workflow.Assets, resolved workflow.Resolved) (image.Recipe, error) {
	s := resolved.Site
	if err := assets.Inputs.RequireRendezvousIP(); err != nil {
		return image.Recipe{}, err
	}
	assets.Infof("The rendezvous host is %s", s.Cluster.RendezvousIP)
	network, err := ignition.Network(ctx, s.Hosts)
	if err != nil {
		return image.Recipe{}, err
	}
	if err := checkOwner(assets.State, s.Cluster, assets.Options); err != nil {
		return image.Recipe{}, err
	}
	compose := func(dir *assetdir.Dir) (ignition.Part, identity.Tokens, error) {
		if err := stageInstall(dir, assets, s); err != nil {
			return ignition.Part{}, identity.Tokens{}, err
		}
		id := dir.State.Identity
		system := ignition.Compose(ignition.Base(s), network, ignition.Install(s, id, assets.ServiceEnv()))
		system = ignition.WithRevision(s, system, dir.State.Install.KeptOut)
		return system, id.Tokens, dir.WriteRevision(system.Revision)
	}
	return image.Recipe{Assets: assets, Site: resolved, Prefix: "agent", Compose: compose}, nil
}

// stageInstall stages all that goes with any boot medium: the identity, the state, release.lock, rendezvousIP and auth/.
func stageInstall(dir *assetdir.Dir, assets workflow.Assets, s site.Site) error {
	state := &dir.State
	if err := stageLock(dir, s.Release); err != nil {
		return err
	}
	if err := claimIdentity(state, s, assets.Options); err != nil {
		return err
	}
	earlier := *state
	state.Install = s.Record(state.Install)
	if earlier.Rollout.HasBegun || earlier.IsInstalled() {
		state.Install.Original = append([]assetdir.HostID{}, earlier.Install.Members()...)
	}
	if err := image.RememberBase(state, assets.BaseISO, s.Release.Image); err != nil {
		return err
	}
	if err := refreshManifests(dir, assets, s); err != nil {
		return err
	}
	if err := dir.Write("rendezvousIP", []byte(s.Cluster.RendezvousIP.String()), assetdir.Public); err != nil {
		return err
	}
	return stageAuth(dir)
}

func stageLock(dir *assetdir.Dir, resolved *release.Release) error {
	text, err := resolved.Lock()
	if err != nil {
		return err
	}
	return dir.Write(release.LockFile, text, assetdir.Public)
}
