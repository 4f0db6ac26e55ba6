package image

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/iso"
)

// ErrOutdated means that the directory lacks the ISO that WriteISO would write.
var ErrOutdated = errors.New("the ISO is missing or outdated")

// KeepISO is WriteISO for a directory that has that full ISO already. For any other it writes nothing, and returns ErrOutdated.
func (r Recipe) KeepISO(ctx context.Context) ([]string, error) {
	name := r.name() + ".iso"
	path := assetdir.Path(r.Assets.Dir, name)
	written, err := os.Stat(path)
	if err != nil || !written.Mode().IsRegular() || r.mayBeMinimal() {
		return nil, ErrOutdated
	}
	return r.write(ctx, func(b build) ([]string, error) {
		wanted, err := b.fullISO()
		if err != nil {
			return nil, err
		}
		// A base of the user's own may have changed under the same label.
		if base, err := os.Stat(b.base.path); err != nil || base.ModTime().After(written.ModTime()) || !holds(path, wanted) {
			return nil, ErrOutdated
		}
		return []string{name}, nil
	})
}

// holds compares all that bareboot changes in a base.
func holds(path string, wanted *iso.Image) bool {
	found, err := iso.Open(path)
	if err != nil {
		return false
	}
	defer found.Close()
	foundConfig, foundErr := found.Ignition()
	wantedConfig, wantedErr := wanted.Ignition()
	foundArgs, _ := found.KernelArgs() // an old base has none to read
	wantedArgs, _ := wanted.KernelArgs()
	return errors.Join(foundErr, wantedErr) == nil && bytes.Equal(foundConfig, wantedConfig) && slices.Equal(foundArgs, wantedArgs) &&
		found.Size() == wanted.Size() && found.VolumeID() == wanted.VolumeID()
}
