package install

import (
	"context"
	"os"
	"slices"

	"github.com/bareboot/bareboot/data"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/render/day1"
	"github.com/bareboot/bareboot/internal/render/manifests"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
)

// CreateClusterManifests writes cluster-manifests/ and mirror/, and returns the paths.
func CreateClusterManifests(ctx context.Context, options workflow.Options) ([]string, error) {
	assets, resolved, err := workflow.LoadSite(ctx, options)
	if err != nil {
		return nil, err
	}
	dir, err := assets.OpenDir(ctx)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	if err := stageLock(dir, resolved.Release); err != nil {
		return nil, err
	}
	paths, err := stageManifests(dir, assets, resolved.Site)
	if err != nil {
		return nil, err
	}
	if rules := resolved.Registry.Mirrors.ClusterOnly(); len(rules) > 0 && !assets.Inputs.FromManifests {
		assets.Warnf("registries.conf cannot hold a source such as %s; to build from these manifests, "+
			"put it in an ImageDigestMirrorSet in %s/", rules[0].Source, ztp.MirrorFolder)
	}
	return paths, dir.Commit()
}

// refreshManifests keeps manifests that were generated before from going stale beside an image.
func refreshManifests(dir *assetdir.Dir, assets workflow.Assets, s site.Site) error {
	if len(site.Checksums(site.Dir(assets.Dir), site.ManifestFiles...)) == 0 {
		return nil
	}
	if assets.Inputs.FromManifests {
		_, err := stageDay1(dir, assets, s)
		return err
	}
	_, err := stageManifests(dir, assets, s)
	return err
}

// stageManifests never replaces a file that the user wrote or edited. Where the manifests are input, that is all of them.
func stageManifests(dir *assetdir.Dir, assets workflow.Assets, s site.Site) ([]string, error) {
	files, err := manifests.Files(s)
	if err != nil {
		return nil, err
	}
	written := dir.State.Generated.Files
	if assets.Inputs.FromManifests {
		written = nil
	}
	staged, err := workflow.StageGenerated(dir, slices.Concat(site.ManifestFiles, site.MirrorFiles), files, written)
	for _, name := range staged.Edited {
		assets.Infof("Left %s as it is", name)
	}
	if !assets.Inputs.FromManifests {
		dir.State.Generated = assetdir.Generated{From: site.Checksums(site.Dir(assets.Dir), site.ConfigFiles...), Files: staged.Checksums}
	}
	if err != nil {
		return nil, err
	}
	shown, err := stageDay1(dir, assets, s)
	return append(staged.Paths, shown...), err
}

// stageDay1 shows what bareboot.yaml adds to the manifests.
func stageDay1(dir *assetdir.Dir, assets workflow.Assets, s site.Site) ([]string, error) {
	files, err := day1.Files(s.Spec)
	if err != nil {
		return nil, err
	}
	staged, err := workflow.StageDirectory(dir, ztp.Folder+"/"+ztp.GeneratedFolder+"/", files)
	for _, name := range staged.Edited {
		assets.Warnf("%s was edited, but nothing reads it; change %s, or write a manifest in openshift/", name, config.SettingsFile)
	}
	return staged.Paths, err
}

// CreateAgentConfigTemplate writes a sample agent-config.yaml, and returns its path. One that exists is only validated.
func CreateAgentConfigTemplate(ctx context.Context, options workflow.Options) ([]string, error) {
	options = options.WithDefaults()
	path := assetdir.Path(options.Dir, config.AgentConfigFile)
	if _, err := os.Stat(path); err == nil {
		options.Warnf("%s exists, and is left as it is", path)
		return []string{path}, options.Report(config.ValidateAgentConfig(options.Dir))
	}
	return writeSecret(ctx, options, config.AgentConfigFile, func(*assetdir.Dir) ([]byte, error) { return data.AgentConfigTemplate, nil })
}
