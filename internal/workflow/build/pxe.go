package build

import (
	"context"
	"os"
	"strings"

	"github.com/bareboot/bareboot/internal/media"
	"github.com/bareboot/bareboot/iso"
)

const artifactsFolder = "boot-artifacts/"

// PXEFiles writes boot-artifacts/ and auth/, and returns the paths of the former.
func PXEFiles(ctx context.Context, options Options) ([]string, error) {
	p, err := NewPlan(ctx, options)
	if err != nil {
		return nil, err
	}
	return p.write(ctx, func(j *job) ([]string, error) { return j.stagePXE(ctx, artifactsFolder) })
}

func (j *job) stagePXE(ctx context.Context, folder string) ([]string, error) {
	j.WarnIfFullISOIsNeeded()
	set, err := j.set(false)
	if err != nil {
		return nil, err
	}
	files, err := set.PXE(j.artifactsURL(), j.publishedRootfs())
	if err != nil {
		return nil, err
	}
	for i := range files {
		files[i].Name = folder + files[i].Name
	}
	j.Logger.Info("Kernel arguments: " + strings.Join(set.PXEArgs(), " "))
	if j.artifactsURL() == "" {
		j.Logger.Info("Add coreos.live.rootfs_url= with the URL of " + set.RootfsName() + ", or set bootArtifactsBaseURL to get an iPXE script")
	}
	j.removeArtifacts(folder, files)
	j.warnOfOlderMinimal()
	return j.stageFiles(ctx, files)
}

// removeArtifacts keeps an older build's files from being paired with these.
func (j *job) removeArtifacts(folder string, kept []media.File) {
	isKept := map[string]bool{}
	for _, file := range kept {
		isKept[file.Name] = true
	}
	for _, name := range (media.Set{Name: j.name}).PXENames() {
		if name = folder + name; !isKept[name] {
			if _, err := os.Stat(j.dir.Path(name)); err == nil {
				j.Logger.Info("Removing " + name + ", which is of an earlier build")
				j.dir.Remove(name)
			}
		}
	}
}

func (j *job) artifactsURL() string { return strings.Trim(j.Agent.BootArtifactsBaseURL, "/") }

// publishedRootfs returns the URL under bootArtifactsBaseURL, or "".
func (j *job) publishedRootfs() string {
	if j.artifactsURL() == "" {
		return ""
	}
	return j.artifactsURL() + "/" + media.Set{Name: j.name}.RootfsName()
}

func (j *job) warnOfOlderMinimal() {
	older, err := iso.Open(j.dir.Path(j.name + ".iso"))
	if err != nil {
		return
	}
	defer older.Close()
	if _, err := older.File(media.RootfsPath); err != nil && older.VolumeID() != j.base.VolumeID() {
		j.Logger.Warn(j.name + ".iso is a minimal ISO of another build, and cannot boot with this root file system; create it again")
	}
}
