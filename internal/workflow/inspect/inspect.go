// Package inspect tells what one of bareboot's images is. It shows no secret.
package inspect

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coreos/ignition/v2/config/v3_2/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/bareboot/bareboot/internal/format/cpiogz"
	"github.com/bareboot/bareboot/internal/media"
	"github.com/bareboot/bareboot/internal/media/configimage"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/iso"
)

// Image is what a file says about itself.
type Image struct {
	// Medium is full ISO, minimal ISO, PXE initrd, config image or Ignition config.
	Medium string `json:"medium"`
	// Purpose is install, add nodes or unconfigured.
	Purpose      string    `json:"purpose"`
	Cluster      string    `json:"cluster,omitempty"`
	Version      string    `json:"version,omitempty"`
	ReleaseImage string    `json:"releaseImage"`
	OS           string    `json:"os,omitempty"`
	RendezvousIP string    `json:"rendezvousIP,omitempty"`
	Hosts        []Host    `json:"hosts"`
	KernelArgs   []string  `json:"kernelArguments,omitempty"`
	TokenExpiry  time.Time `json:"tokenExpiry,omitzero"`
	// MatchesDirectory is set if the directory has the image's credentials.
	MatchesDirectory bool `json:"matchesDirectory"`
}

// Host is a host that the image knows.
type Host struct {
	Name string   `json:"name,omitempty"`
	Role string   `json:"role,omitempty"`
	MACs []string `json:"macs"`
}

// files has a host's files by their paths.
type files map[string][]byte

// File reads an image, and compares it with an asset directory.
func File(name, dir string) (Image, error) {
	file, err := os.Open(name)
	if err != nil {
		return Image{}, err
	}
	defer file.Close()
	image := Image{Hosts: []Host{}}
	content, err := image.read(file)
	if err == nil && content["/etc/bareboot/settings"] == nil && content["/etc/bareboot/release"] == nil {
		err = errors.New("it holds no config of bareboot's")
	}
	if err != nil {
		return Image{}, fmt.Errorf("%s is not an image that bareboot made: %w; give an ISO, a PXE initrd, a config image or an unconfigured-agent.ign", name, err)
	}
	image.describe(content)
	state, err := assetdir.ReadState(dir)
	image.MatchesDirectory = content.belongTo(state)
	return image, err
}

func (image *Image) read(file *os.File) (files, error) {
	if archive, ok := configimage.Archive(file); ok {
		image.Medium = "config image"
		return cpiogz.Unpack(archive, iso.MaxIgnitionSize)
	}
	config, err := image.readConfig(file)
	if err != nil {
		return nil, err
	}
	var parsed types.Config
	if json.Unmarshal(config, &parsed) != nil {
		return nil, errors.New("it holds no Ignition config")
	}
	content := files{}
	for _, each := range parsed.Storage.Files {
		if source := each.Contents.Source; source != nil {
			if decoded, err := dataurl.DecodeString(*source); err == nil {
				content[each.Path] = decoded.Data
			}
		}
	}
	return content, nil
}

func (image *Image) readConfig(file *os.File) ([]byte, error) {
	live, isoErr := iso.Open(file.Name())
	if isoErr == nil {
		defer live.Close()
		image.Medium, image.OS = "full ISO", live.VolumeID()
		if _, err := live.File(media.RootfsPath); err != nil {
			image.Medium = "minimal ISO"
		}
		image.KernelArgs, _ = live.KernelArgs() // older images do not list theirs
		return live.Ignition()
	}
	// An initrd ends with our archive, and a config is smaller than this.
	const tailSize = 32 << 20
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	tail, err := io.ReadAll(io.NewSectionReader(file, max(size-tailSize, 0), tailSize))
	if image.Medium = "Ignition config"; err != nil || json.Valid(tail) {
		return tail, err
	}
	if at := bytes.LastIndex(tail, []byte(cpiogz.Header)); at >= 0 && !errors.Is(isoErr, iso.ErrTruncated) {
		image.Medium = "PXE initrd"
		members, err := cpiogz.Unpack(bytes.NewReader(tail[at:]), iso.MaxIgnitionSize)
		return members["config.ign"], err
	}
	return nil, isoErr
}

// value returns what follows a prefix on a line of a file.
func (f files) value(name, prefix string) string {
	for line := range strings.Lines(string(f[name])) {
		if value, ok := strings.CutPrefix(strings.TrimSpace(line), prefix); ok {
			return value
		}
	}
	return ""
}

func (image *Image) describe(content files) {
	setting := func(name string) string { return content.value("/etc/bareboot/settings", name+"=") }
	image.Cluster, image.Version = setting("CLUSTER"), setting("RELEASE_VERSION")
	image.ReleaseImage = content.value("/etc/assisted/manifests/cluster-image-set.yaml", "releaseImage: ")
	switch {
	case image.Cluster == "":
		image.Purpose = "unconfigured"
	case setting("WORKFLOW") == "addnodes":
		image.Purpose = "add nodes"
	default:
		image.Purpose, image.RendezvousIP = "install", setting("RENDEZVOUS_IP")
	}
	if seconds, err := strconv.ParseInt(setting("TOKENS_EXPIRE"), 10, 64); err == nil {
		image.TokenExpiry = time.Unix(seconds, 0).UTC()
	}
	for _, name := range slices.Sorted(maps.Keys(content)) {
		if macs := strings.Fields(string(content[name])); path.Base(name) == "mac_addresses" && len(macs) > 0 {
			image.Hosts = append(image.Hosts, Host{string(content["/etc/assisted/hostnames/"+macs[0]]), string(content[path.Dir(name)+"/role"]), macs})
		}
	}
}

func (f files) belongTo(state assetdir.State) bool {
	token := f.value("/etc/bareboot/user.header", "Authorization: ")
	return token != "" && (token == state.Nodes.Tokens.User || state.Identity != nil && token == state.Identity.Tokens.User)
}
