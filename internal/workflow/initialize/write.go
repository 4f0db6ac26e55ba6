package initialize

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow/discover"
	"github.com/bareboot/bareboot/pkg/config"
)

// clusterFileNames are those that a cluster may have.
var clusterFileNames = []string{config.InstallConfigFile, config.AgentConfigFile, config.BMCFile, config.SettingsFile}

// update is the one commit of a run.
type update struct {
	*run
	dir *assetdir.Dir
	// written is the next Origin's.
	written map[string]string
	// isNewRelease is set if bareboot.yaml gets another release.
	isNewRelease bool
	// mixed has the directories in which new files will lie beside edited ones.
	mixed []string
}

// write stages the files of all clusters in the one directory, so that they appear together.
func (r *run) write(ctx context.Context) error {
	dir, err := r.OpenDir(ctx)
	if err != nil {
		return err
	}
	defer dir.Close()
	if now, err := assetdir.ReadOrigin(r.Dir); err != nil || !reflect.DeepEqual(now.Written, r.earlier.Written) {
		return hint.Errorf("another run has changed %s", r.Dir).WithHint("run this again")
	}
	u := &update{run: r, dir: dir, written: map[string]string{}}
	maps.Copy(u.written, r.earlier.Written)
	r.result = Result{Files: []string{}, Edited: []string{}, Replaced: []Replaced{}, Dropped: r.droppedClusters()}
	if r.sheet.NamesClusters() {
		if err := u.stageShared(); err != nil {
			return err
		}
	}
	for _, cluster := range r.clusters {
		if err := u.stageCluster(cluster); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	origin := assetdir.Origin{
		Answers: r.answers, HasClusters: r.sheet.NamesClusters(), Written: u.written, Inventories: r.survey.Inventories,
	}
	if err := dir.WriteOrigin(origin); err != nil {
		return err
	}
	dir.OtherSecrets = r.secretsInDirectory()
	if err := dir.Commit(); err != nil {
		return err
	}
	for _, each := range r.result.Replaced {
		r.Warnf("%s had your changes, which are now in %s", each.File, each.Backup)
	}
	u.validateMixed()
	return nil
}

func (u *update) stageShared() error {
	// The user's own file may be the very one that was read.
	if name, _ := discover.NameIn(u.Dir, u.request.PullSecretFile); name == pullSecretFile {
		u.note(name, u.checksumOf(name))
	}
	changed, _, err := u.compare("", []string{config.SettingsFile, pullSecretFile}, u.shared)
	if err != nil {
		return err
	}
	u.isNewRelease = slices.Contains(changed, config.SettingsFile) && u.Release != u.earlierRelease
	if u.isNewRelease && u.earlierRelease != "" {
		if err := u.refuseToMoveBootedClusters(); err != nil {
			return err
		}
	}
	if err := u.stage("", changed, u.shared); err != nil {
		return err
	}
	return u.stageLock("")
}

// refuseToMoveBootedClusters is for a new shared release, which reaches every cluster that names none itself.
func (u *update) refuseToMoveBootedClusters() error {
	for _, cluster := range u.clusters {
		state, err := assetdir.ReadState(u.dir.Path(cluster.prefix))
		if err != nil {
			return err
		}
		if u.isHeld(cluster, state) && !u.hasOwnRelease(cluster.prefix) {
			return hint.Errorf("the hosts of %s were booted for release %s, which all clusters share", cluster.Name, u.earlierRelease).
				WithHint("keep it for that cluster with a release key in %s, or use %s",
					u.dir.Path(cluster.prefix+config.SettingsFile), option.UpdateBooted.Is(cluster.Name))
		}
	}
	return nil
}

func (u *update) hasOwnRelease(prefix string) bool {
	var own config.Settings
	u.decode(prefix+config.SettingsFile, &own)
	return prefix != "" && own.Release != ""
}

func (u *update) isHeld(cluster clusterFiles, state assetdir.State) bool {
	return state.WasBooted() && !slices.Contains(u.request.UpdateBooted, u.nameOf(cluster.Cluster))
}

func (u *update) stageCluster(cluster clusterFiles) error {
	dir := u.dir.Path(cluster.prefix)
	state, err := assetdir.ReadState(dir)
	if err != nil {
		return err
	}
	isNew := u.written[cluster.prefix+config.AgentConfigFile] == ""
	changed, isBehind, err := u.compare(cluster.prefix, clusterFileNames, cluster.files)
	if err != nil {
		return err
	}
	outcome := Updated
	switch {
	case len(changed) == 0:
		outcome = Unchanged
	case u.isHeld(cluster, state):
		outcome = Held
		name := u.nameOf(cluster.Cluster)
		u.Warnf("the hosts of %s have been booted, so %s did not get the new values; use %s and then `bareboot agent apply`, "+
			"or `bareboot node-image discover` for new workers", name, strings.Join(changed, " and "), option.UpdateBooted.Is(name))
	case state.Identity != nil:
		u.Warnf("an image that was built in %s before lacks the new values", dir)
	case isNew:
		outcome = Created
	}
	u.result.Clusters = append(u.result.Clusters, u.describe(cluster, outcome))
	if outcome == Held {
		return nil
	}
	if isBehind {
		u.mixed = append(u.mixed, dir)
	}
	if cluster.prefix == "" {
		u.isNewRelease = slices.Contains(changed, config.SettingsFile) && u.Release != u.earlierRelease
	} else if name := cluster.prefix + ".gitignore"; u.checksumOf(name) == "" {
		if err := u.dir.Write(name, []byte(assetdir.Gitignore), assetdir.Public); err != nil {
			return err
		}
	}
	if err := u.stage(cluster.prefix, changed, cluster.files); err != nil {
		return err
	}
	return u.stageLock(cluster.prefix)
}

func (u *update) describe(cluster clusterFiles, outcome Outcome) Cluster {
	described := Cluster{Name: u.nameOf(cluster.Cluster), Dir: u.dir.Path(cluster.prefix), Hosts: len(cluster.Hosts), Outcome: outcome}
	for _, host := range cluster.Hosts {
		if host.BMC != "" {
			described.BMCs++
		}
	}
	return described
}

// stageLock replaces a lock only along with the release: builds write it too.
func (u *update) stageLock(prefix string) error {
	name := prefix + release.LockFile
	isInEffect := u.isNewRelease || u.Release == u.earlierRelease
	if u.lock == nil || !isInEffect || u.checksumOf(name) != "" && !u.isNewRelease || u.hasOwnRelease(prefix) {
		return nil
	}
	text, err := u.lock.Lock()
	if err != nil {
		return err
	}
	u.result.Files = append(u.result.Files, u.dir.Path(name))
	return u.dir.Write(name, text, assetdir.Public)
}

// secretsInDirectory returns the files with secrets that an asset directory does not always have.
func (r *run) secretsInDirectory() []string {
	names := r.survey.SheetIfSecret()
	if name, isInside := discover.NameIn(r.Dir, r.request.PullSecretFile); isInside {
		names = append(names, name)
	}
	switch {
	case r.pullSecret == nil:
		return names
	case r.sheet.NamesClusters():
		return append(names, pullSecretFile)
	}
	return append(names, config.InstallConfigFile)
}
