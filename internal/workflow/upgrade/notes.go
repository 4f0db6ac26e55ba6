package upgrade

import (
	"fmt"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/config"
)

// notes returns what the upgrade leaves to the user. No file is rewritten: added nodes get their release from the cluster.
func (r *run) notes() (notes []string) {
	for _, each := range r.Progress.Pools {
		if !each.IsDone && each.IsPaused {
			notes = append(notes, fmt.Sprintf(
				"Pool %s is paused, so its nodes are not upgraded; run %s, and this command again to follow them",
				each.Name, unpause(each.Name)))
		}
	}
	if r.spec.Settings.BaseISO != "" {
		notes = append(notes, fmt.Sprintf("Added nodes still boot the baseISO of %s; remove that key, or name the ISO of %s",
			config.SettingsFile, r.To))
	}
	if file := r.fileWithOtherRelease(); file != "" {
		notes = append(notes, fmt.Sprintf("Added nodes get %s. %s keeps its release, which only a new install and site-files use; "+
			"for those, put `release: %[1]s` in %[3]s", r.To, file, config.SettingsFile))
	}
	return notes
}

func (r *run) fileWithOtherRelease() string {
	inSettings, _ := r.assets.Inputs.Releases()
	lock, _ := release.ReadLock(assetdir.Path(r.Dir, release.LockFile)) // an install reports a damaged one
	isLocked := lock != nil && (inSettings == "" || lock.IsNamedBy(inSettings))
	switch {
	case isLocked && lock.Version.String() != r.To:
		return release.LockFile
	case !isLocked && inSettings != "" && !names(inSettings, r.wanted(), true):
		return config.SettingsFile
	}
	return ""
}
