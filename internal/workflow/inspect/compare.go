package inspect

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/render/ignition"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/store/redact"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

// Difference is a setting that an image built now would have otherwise. A value is empty where it is not set.
type Difference struct {
	Setting   string `json:"setting"`
	Image     string `json:"image"`
	Directory string `json:"directory"`
}

// compare renders the directory's files for the image's own release, so it needs no network.
func (image *Image) compare(files hostFiles, dir string, state assetdir.State) error {
	built, err := version.Parse(image.Version)
	if err != nil {
		return err
	}
	s := site.Site{Release: &release.Release{Version: built, Image: image.ReleaseImage}}
	compare := image.compareInstall
	if image.Purpose == purposeAddNodes {
		compare = compareNodes
	}
	old := settingsOf(files)
	now, err := compare(old, s, dir, state)
	if err != nil {
		return err
	}
	// The image lists its own secrets, which the directory may no longer have.
	mask := redact.Masker(redact.WithoutWords(strings.Fields(string(files["/etc/bareboot/secrets"]))))
	image.Differences = []Difference{}
	all := maps.Clone(old)
	maps.Copy(all, now)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if old[name] != now[name] {
			image.Differences = append(image.Differences, Difference{name, mask(old[name].shown), mask(now[name].shown)})
		}
	}
	return nil
}

var errInvalid = errors.New("the directory's files are missing or have errors, which `bareboot agent validate` shows")

// compareInstall returns the directory's settings. It adds to old those that the image has outside its files.
func (image *Image) compareInstall(old settings, s site.Site, dir string, _ assetdir.State) (settings, error) {
	assets, err := workflow.Load(workflow.Options{Dir: dir})
	if err != nil {
		return nil, err
	}
	if s.Spec, err = assets.Inputs.Spec(); err != nil || assets.Inputs.Validate(s.Release.Version).HasErrors() {
		return nil, errInvalid
	}
	// No setting comes from the identity.
	part := ignition.Compose(ignition.Base(s), ignition.Install(s, &identity.Identity{}, nil))
	now, err := settingsOfPart(part)
	if err != nil {
		return nil, err
	}
	if chosen := assets.Version(); !chosen.IsZero() {
		old.set("release", image.Version)
		now.set("release", chosen.String())
	}
	// Platform external gets a minimal ISO where it can.
	if strings.HasSuffix(image.Medium, " ISO") && !s.Cluster.IsExternal {
		old.set("minimalISO", strconv.FormatBool(image.Medium == "minimal ISO"))
		now.set("minimalISO", strconv.FormatBool(s.Live.MinimalISO))
	}
	// The base ISO has arguments of its own, so only those that the image lacks are known.
	lacking := slices.DeleteFunc(part.KernelArgs, func(argument string) bool { return slices.Contains(image.KernelArgs, argument) })
	if len(image.KernelArgs) > 0 {
		now.set("kernel arguments", strings.Join(lacking, " "))
	}
	return now, nil
}

// compareNodes keeps only the hosts' settings, since the rest came from the running cluster.
func compareNodes(old settings, s site.Site, dir string, state assetdir.State) (settings, error) {
	if state.Nodes.IsFromFlags {
		return nil, errors.New("the last host was not described by " + config.NodesConfigFile)
	}
	var err error
	if _, s.Spec, err = workflow.LoadNodes(workflow.Options{Dir: dir}, config.SingleNode{}); err != nil {
		return nil, errInvalid
	}
	s.Cluster.Name = cmp.Or(s.Cluster.Name, "cluster")
	now, err := settingsOfPart(ignition.AddNodes(s, site.RunningCluster{}, state.Nodes, nil))
	for _, each := range []settings{old, now} {
		maps.DeleteFunc(each, func(name string, _ value) bool { return !strings.HasPrefix(name, hostPrefix) })
	}
	return now, err
}

func settingsOfPart(part ignition.Part) (settings, error) {
	text, err := part.Ignition()
	if err != nil {
		return nil, err
	}
	files, err := filesOfIgnition(text)
	return settingsOf(files), err
}
