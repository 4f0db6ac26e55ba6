package image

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
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/iso"
	"github.com/bareboot/bareboot/pkg/config"
)

// fromRelease, as the option BaseISO, forgets a remembered one.
const fromRelease = "release"

type baseISO struct {
	*iso.Image
	path string
	// rootfsURL is where its root file system is published. That is known only of the release's own ISO.
	rootfsURL string
}

// baseLocation returns the path or URL of the base ISO, or "" for the release's own, and what names it.
func (r Recipe) baseLocation() (location, origin string) {
	a, inSettings, remembered := r.Assets, r.Site.Settings.BaseISO, r.Assets.State.BaseISO
	switch override := a.Getenv(workflow.BaseISOVariable); {
	case a.BaseISO == fromRelease:
	case a.BaseISO != "":
		return a.BaseISO, string(option.BaseISO)
	case override != "":
		a.Warnf("%s chooses the base ISO", workflow.BaseISOVariable)
		return override, workflow.BaseISOVariable
	case release.IsURL(inSettings) || filepath.IsAbs(inSettings):
		return inSettings, config.SettingsFile
	case inSettings != "":
		return filepath.Join(a.Dir, inSettings), config.SettingsFile
	case remembered.Location != "" && remembered.Release == r.Site.Release.Image:
		a.Infof("Using the %s of the last build; `%s` forgets it", option.BaseISO, option.BaseISO.Is(fromRelease))
		return remembered.Location, fmt.Sprintf("the %s of the last build", option.BaseISO)
	case remembered.Location != "":
		a.Infof("The %s of the last build was for another release, and is not used", option.BaseISO)
	}
	return "", "the release"
}

// IsFile reports whether the option BaseISO names one that needs no release and no download.
func IsFile(location string) bool {
	return location != "" && location != fromRelease && !release.IsURL(location)
}

// RememberBase keeps the option BaseISO for later commands with the same release.
func RememberBase(state *assetdir.State, location, releaseImage string) error {
	switch {
	case location == "":
	case location == fromRelease:
		state.BaseISO = assetdir.BaseISO{}
	case release.IsURL(location):
		state.BaseISO = assetdir.BaseISO{Location: location, Release: releaseImage}
	default:
		path, err := filepath.Abs(strings.TrimPrefix(location, "file://"))
		state.BaseISO = assetdir.BaseISO{Location: path, Release: releaseImage}
		return err
	}
	return nil
}

// openBase fetches the base ISO if need be, and checks that it can boot these hosts.
func (r Recipe) openBase(ctx context.Context) (baseISO, error) {
	location, origin := r.baseLocation()
	base := baseISO{path: strings.TrimPrefix(location, "file://")}
	var err error
	if location == "" {
		base.rootfsURL = r.Site.Release.BaseISO.RootfsURL
		base.path, err = r.Assets.FetchBaseISO(ctx, r.Site)
	} else if release.IsURL(location) {
		base.path, err = workflow.AskOnce(r.Assets.Options, r.Site.Client, "download "+location,
			func() (string, error) { return r.Site.Client.Download(ctx, location) })
	}
	if err != nil {
		return baseISO{}, err
	}
	architecture := r.Site.Cluster.Architecture
	base.Image, err = openFullISO(base.path, architecture)
	if err != nil {
		return baseISO{}, hint.Errorf("cannot use the base ISO from %s: %w", origin, err).
			WithHint("use %s with the path or URL of a full RHCOS live ISO for %s", option.BaseISO, architecture)
	}
	return base, nil
}

func openFullISO(path, architecture string) (*iso.Image, error) {
	image, err := iso.Open(path)
	if err != nil {
		return nil, err
	}
	_, err = image.File(media.RootfsPath)
	switch actual := image.Architecture(); {
	case actual != "" && actual != architecture:
		err = fmt.Errorf("%s is for %s", path, actual)
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("%s is a minimal ISO, without a root file system", path)
	}
	if err != nil {
		image.Close()
		return nil, err
	}
	return image, nil
}
