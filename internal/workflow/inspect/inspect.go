// Package inspect describes an image that bareboot made. It shows no secret.
package inspect

import (
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
)

// Image is what a file says about itself.
type Image struct {
	// Medium is full ISO, minimal ISO, PXE initrd, config image or Ignition config.
	Medium string `json:"medium"`
	// Purpose is install, add nodes or unconfigured.
	Purpose      string `json:"purpose"`
	Cluster      string `json:"cluster,omitempty"`
	Version      string `json:"version,omitempty"`
	ReleaseImage string `json:"releaseImage"`
	OS           string `json:"os,omitempty"`
	RendezvousIP string `json:"rendezvousIP,omitempty"`
	// Hosts have no Addresses.
	Hosts       []assetdir.HostID `json:"hosts"`
	KernelArgs  []string          `json:"kernelArguments,omitempty"`
	TokenExpiry time.Time         `json:"tokenExpiry,omitzero"`
	// MatchesDirectory is set if the directory has the image's credentials.
	MatchesDirectory bool `json:"matchesDirectory"`
	// Differences is nil if the image was not compared with the directory's files. NotCompared then says why.
	Differences []Difference `json:"differences,omitzero"`
	NotCompared string       `json:"notCompared,omitempty"`
}

const (
	purposeInstall      = "install"
	purposeAddNodes     = "add nodes"
	purposeUnconfigured = "unconfigured"
)

const settingsFile = "/etc/bareboot/settings"

// hostFiles has the files that an image puts on a host, by their paths.
type hostFiles map[string][]byte

// File reads an image, and compares it with an asset directory.
func File(name, dir string) (Image, error) {
	file, err := os.Open(name)
	if err != nil {
		return Image{}, err
	}
	defer file.Close()

	var image Image
	files, err := image.read(file)
	if err != nil {
		return Image{}, hint.Errorf("%s is not an image that bareboot made: %w", name, err).
			WithHint("name an ISO, a PXE initrd, a config image or an unconfigured-agent.ign")
	}
	image.describe(files)
	state, err := assetdir.ReadState(dir)
	if err != nil {
		return image, err
	}
	image.MatchesDirectory = files.belongTo(state)
	if image.Purpose == purposeUnconfigured {
		return image, nil
	}
	if err := image.compare(files, dir, state); err != nil {
		image.NotCompared = err.Error()
	}
	return image, nil
}

func (image *Image) describe(files hostFiles) {
	setting := func(name string) string { return files.value(settingsFile, name+"=") }
	image.Cluster = setting("CLUSTER")
	image.Version = setting("RELEASE_VERSION")
	image.ReleaseImage = files.value("/etc/assisted/manifests/cluster-image-set.yaml", "releaseImage: ")
	image.Hosts = files.hosts()
	switch {
	case image.Cluster == "":
		image.Purpose = purposeUnconfigured
	case setting("WORKFLOW") == "addnodes":
		image.Purpose = purposeAddNodes
	default:
		image.Purpose = purposeInstall
		image.RendezvousIP = setting("RENDEZVOUS_IP")
	}
	if seconds, err := strconv.ParseInt(setting("TOKENS_EXPIRE"), 10, 64); err == nil {
		image.TokenExpiry = time.Unix(seconds, 0).UTC()
	}
}

// value returns what follows a prefix on a line of a file.
func (f hostFiles) value(name, prefix string) string {
	for line := range strings.Lines(string(f[name])) {
		if value, ok := strings.CutPrefix(strings.TrimSpace(line), prefix); ok {
			return value
		}
	}
	return ""
}

// hosts never returns nil, which would be null in JSON.
func (f hostFiles) hosts() []assetdir.HostID {
	hosts := []assetdir.HostID{}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if path.Base(name) != "mac_addresses" {
			continue
		}
		if macs := strings.Fields(string(f[name])); len(macs) > 0 {
			hosts = append(hosts, assetdir.HostID{
				Name: string(f["/etc/assisted/hostnames/"+macs[0]]),
				Role: string(f[path.Dir(name)+"/role"]),
				MACs: macs,
			})
		}
	}
	return hosts
}

func (f hostFiles) belongTo(state assetdir.State) bool {
	token := f.value("/etc/bareboot/user.header", "Authorization: ")
	if token == "" {
		return false
	}
	return token == state.Nodes.Tokens.User || state.Identity != nil && token == state.Identity.Tokens.User
}
