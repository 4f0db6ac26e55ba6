package image

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/media"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/iso"
)

// WritePXE writes the files for booting from the network, in a directory such as "boot-artifacts/" or "". It returns their paths.
func (r Recipe) WritePXE(ctx context.Context, directory string) ([]string, error) {
	return r.write(ctx, func(b build) ([]string, error) {
		b.WarnIfFullISOIsNeeded()
		set, _, err := b.compose(false)
		if err != nil {
			return nil, err
		}
		files, err := set.PXE(r.Site.Live.ArtifactsURL, r.publishedRootfs())
		if err != nil {
			return nil, err
		}
		for i := range files {
			files[i].Name = directory + files[i].Name
		}
		r.Assets.Infof("Kernel arguments: %s", strings.Join(set.PXEArgs(), " "))
		if r.publishedRootfs() == "" {
			r.Assets.Infof("Add coreos.live.rootfs_url= with the URL of %s, or set bootArtifactsBaseURL to get an iPXE script",
				set.RootfsName())
		}
		b.removeStaleArtifacts(directory, files)
		b.warnOfStaleMinimalISO()
		return b.stageFiles(ctx, files)
	})
}

// publishedRootfs returns the URL under bootArtifactsBaseURL, or "".
func (r Recipe) publishedRootfs() string {
	if r.Site.Live.ArtifactsURL == "" {
		return ""
	}
	return r.Site.Live.ArtifactsURL + "/" + media.Set{Name: r.name()}.RootfsName()
}

// removeStaleArtifacts keeps an older build's files from being paired with these.
func (b build) removeStaleArtifacts(directory string, current []media.File) {
	for _, name := range (media.Set{Name: b.name()}).PXENames() {
		name = directory + name
		if slices.ContainsFunc(current, func(file media.File) bool { return file.Name == name }) {
			continue
		}
		if _, err := os.Stat(b.dir.Path(name)); err == nil {
			b.Assets.Infof("Removing %s, which is from an earlier build", name)
			b.dir.Remove(name)
		}
	}
}

func (b build) warnOfStaleMinimalISO() {
	older, err := iso.Open(b.dir.Path(b.name() + ".iso"))
	if err != nil {
		return
	}
	defer older.Close()
	if _, err := older.File(media.RootfsPath); err != nil && older.VolumeID() != b.base.VolumeID() {
		b.Assets.Warnf("%s.iso is a minimal ISO of another build, and cannot boot with this root file system; create it again", b.name())
	}
}

func (b build) stageFiles(ctx context.Context, files []media.File) ([]string, error) {
	var names []string
	for _, file := range files {
		if err := b.stageFile(ctx, file); err != nil {
			return nil, err
		}
		names = append(names, file.Name)
	}
	return names, nil
}

// stageFile copies in steps, so that an interrupt is noticed.
func (b build) stageFile(ctx context.Context, file media.File) error {
	const step = 32 << 20
	mode := assetdir.Public
	if file.IsSecret {
		mode = assetdir.Secret
	}
	output, err := b.dir.Create(file.Name, mode)
	if err != nil {
		return err
	}
	for done := int64(0); done < file.Content.Size(); done += step {
		if err := ctx.Err(); err != nil {
			return err
		}
		if _, err := media.Copy(output, file.Content, done, step); err != nil {
			return assetdir.WriteError(b.dir.Path(file.Name), err)
		}
	}
	return nil
}
