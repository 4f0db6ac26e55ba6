package build

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/render/ignition"
	"github.com/bareboot/bareboot/internal/render/manifests"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/config"
)

// Plan is an asset directory's cluster, checked and with its release resolved.
// Making one writes nothing there.
type Plan struct {
	Options
	Release   *release.Release
	Manifests *ztp.Set
	// Diagnostics holds the warnings.
	Diagnostics config.Diagnostics

	inputs
	state  assetdir.State
	lock   *release.Release
	client *release.Client
	// joining is set in a plan that adds nodes to a running cluster.
	joining *ignition.Joining
	// hasOwnBase is set once the base ISO is known to be the release's.
	hasOwnBase bool
	// basePath is set once the base ISO is open.
	basePath string
}

// Read reads the directory, without the network.
func Read(options Options) (*Plan, error) {
	return read(options, func(p *Plan) inputs { return loadInputs(p.Dir, p.state.Generated) })
}

func read(options Options, load func(*Plan) inputs) (*Plan, error) {
	p := &Plan{Options: options.WithDefaults()}
	var err error
	if p.state, err = assetdir.ReadState(p.Dir); err != nil {
		return nil, err
	}
	if p.lock, err = release.ReadLock(filepath.Join(p.Dir, release.LockFile)); err != nil {
		return nil, err
	}
	p.inputs = load(p)
	p.Diagnostics = p.validate(p.Version(), p.SkipChecks)
	if name, _ := p.releaseName(); name != "" {
		if err := release.CheckName(name); err != nil && name == p.Settings.Release {
			p.Diagnostics = append(p.Diagnostics, config.Diagnostic{
				Position: p.Position(config.SettingsFile, "release"), Severity: config.SeverityError, Check: "release", Field: "release", Message: err.Error(),
			})
		} else if err != nil && !p.Diagnostics.HasErrors() {
			return nil, err
		}
	}
	return p, nil
}

// NewPlan reads and checks the directory, resolves its release and generates its manifests.
func NewPlan(ctx context.Context, options Options) (*Plan, error) {
	p, err := Read(options)
	if err != nil {
		return nil, err
	}
	return p, p.Complete(ctx)
}

// Complete resolves the release of a plan that was only read, and generates its manifests.
func (p *Plan) Complete(ctx context.Context) error {
	if p.Manifests != nil {
		return nil
	}
	// The files are judged by their release, but their errors come before the registry's.
	if p.Diagnostics.HasErrors() && !p.dependsOnRelease() {
		return p.Report()
	}
	err := p.resolve(ctx)
	if err == nil {
		p.Diagnostics = p.validate(p.Release.Version, p.SkipChecks)
	}
	if err := cmp.Or(p.Report(), err); err != nil {
		return err
	}
	if p.sources.Manifests {
		p.Logger.Info("Building from " + ztp.Folder + "/")
	}
	if p.Manifests, err = manifests.Generate(p.Config, p.Release.Version, p.Release.Image); err != nil {
		return err
	}
	p.warnAboutRelease()
	return nil
}

// Report passes the warnings on, and returns the errors.
func (p *Plan) Report() error { return report(p.Diagnostics, p.OnDiagnostic) }

func report(found config.Diagnostics, onWarning func(config.Diagnostic)) error {
	var stopping config.Diagnostics
	for _, d := range found {
		if d.Severity == config.SeverityError {
			stopping = append(stopping, d)
		} else {
			onWarning(d)
		}
	}
	if len(stopping) > 0 {
		return &config.Error{Diagnostics: stopping}
	}
	return nil
}

// cluster returns the name that an identity belongs to.
func (p *Plan) cluster() string {
	return p.Manifests.ClusterName() + "." + strings.TrimSuffix(p.Manifests.BaseDomain(), ".")
}

// open locks the directory, and stages release.lock.
func (p *Plan) open(ctx context.Context) (*assetdir.Dir, error) {
	dir, err := OpenDir(ctx, p.Options)
	if err != nil || p.joining != nil { // the lock stays that of the install
		return dir, err
	}
	text, err := p.Release.Lock()
	if err == nil {
		err = dir.Write(release.LockFile, text, assetdir.Public)
	}
	if err != nil {
		dir.Close()
		return nil, err
	}
	return dir, nil
}

// OpenDir locks the asset directory.
func OpenDir(ctx context.Context, o Options) (*assetdir.Dir, error) {
	return assetdir.Open(ctx, o.Dir, func() { o.Logger.Info(fmt.Sprintf("Waiting for another run in %s", o.Dir)) })
}

// ClusterManifests writes cluster-manifests/ and mirror/, and returns the paths.
func ClusterManifests(ctx context.Context, options Options) ([]string, error) {
	p, err := NewPlan(ctx, options)
	if err != nil {
		return nil, err
	}
	dir, err := p.open(ctx)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	paths, err := p.stageManifests(dir)
	if err != nil {
		return nil, err
	}
	return paths, dir.Commit()
}

// stageManifests never replaces a file that the user wrote or edited.
func (p *Plan) stageManifests(dir *assetdir.Dir) ([]string, error) {
	files, err := p.Manifests.ClusterManifests()
	if err != nil {
		return nil, err
	}
	generated := map[string]ztp.File{}
	for folder, files := range map[string][]ztp.File{ztp.Folder: files, ztp.MirrorFolder: p.Manifests.MirrorFiles()} {
		for _, file := range files {
			generated[folder+"/"+file.Name] = file
		}
	}
	names := slices.Concat(manifestFiles, mirrorFiles)
	present, before := checksums(p.Dir, names...), dir.State.Generated
	record := assetdir.Generated{From: checksums(p.Dir, configFiles...), Files: map[string]string{}}
	var paths []string
	for _, name := range names {
		file, wanted := generated[name]
		sum, exists := present[name]
		switch {
		case exists && (p.sources.Manifests || sum != before.Files[name]):
			p.Logger.Info(fmt.Sprintf("Left %s as it is", name))
		case wanted:
			mode := assetdir.Public
			if file.IsSecret() {
				mode = assetdir.Secret
			}
			if err := dir.Write(name, file.Data, mode); err != nil {
				return nil, err
			}
			record.Files[name], paths = checksum(file.Data), append(paths, dir.Path(name))
		default:
			dir.Remove(name)
		}
	}
	if !p.sources.Manifests {
		dir.State.Generated = record
	}
	return paths, nil
}
