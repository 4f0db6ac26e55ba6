package build

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/media"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/iso"
	"github.com/bareboot/bareboot/pkg/config"
)

// fromRelease is the value of --base-iso that forgets a remembered one.
const fromRelease = "release"

// baseLocation returns the path or URL of the base ISO and who names it, or "" for the release's own.
func (p *Plan) baseLocation() (location, origin string) {
	remembered := p.state.BaseISO
	switch override := p.Getenv(baseISOVariable); {
	case p.BaseISO == fromRelease:
		return "", ""
	case p.BaseISO != "":
		return p.BaseISO, "--base-iso"
	case override != "":
		p.Logger.Warn(baseISOVariable + " chooses the base ISO")
		return override, baseISOVariable
	case release.IsURL(p.Settings.BaseISO) || filepath.IsAbs(p.Settings.BaseISO):
		return p.Settings.BaseISO, config.SettingsFile
	case p.Settings.BaseISO != "":
		return filepath.Join(p.Dir, p.Settings.BaseISO), config.SettingsFile
	case remembered.Location != "" && remembered.Release == p.Release.Image:
		p.Logger.Info("Using the --base-iso of the last build; `--base-iso " + fromRelease + "` forgets it")
		return remembered.Location, "the --base-iso of the last build"
	case remembered.Location != "":
		p.Logger.Info("The --base-iso of the last build was for another release, and is not used")
	}
	return "", ""
}

// rememberBase keeps --base-iso for the later commands.
func (p *Plan) rememberBase(state *assetdir.State) error {
	location := p.BaseISO
	switch {
	case location == "":
		return nil
	case location == fromRelease:
		state.BaseISO = assetdir.BaseISO{}
		return nil
	case !release.IsURL(location):
		var err error
		if location, err = filepath.Abs(strings.TrimPrefix(location, "file://")); err != nil {
			return err
		}
	}
	state.BaseISO = assetdir.BaseISO{Location: location, Release: p.Release.Image}
	return nil
}

// openBase fetches the base ISO if need be, and checks that it can boot these hosts.
func (p *Plan) openBase(ctx context.Context) (*iso.Image, error) {
	location, origin := p.baseLocation()
	path := strings.TrimPrefix(location, "file://")
	var err error
	if location == "" {
		origin, p.hasOwnBase = "the release", true
		path, err = p.client.BaseISO(ctx, p.Release)
	} else if release.IsURL(location) {
		path, err = p.client.Download(ctx, location)
	}
	if err != nil {
		return nil, err
	}
	p.basePath = path
	base, err := iso.Open(path)
	if err == nil {
		if err = checkBase(base, path, p.Manifests.Architecture()); err != nil {
			base.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the base ISO from %s: %w; give the path or URL of a whole RHCOS live ISO for %s with --base-iso", origin, err, p.Manifests.Architecture())
	}
	return base, nil
}

func checkBase(base *iso.Image, path, architecture string) error {
	if has := base.Architecture(); has != "" && has != architecture {
		return fmt.Errorf("%s is for %s", path, has)
	}
	_, err := base.File(media.RootfsPath)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is a minimal ISO, without a root file system", path)
	}
	return err
}
