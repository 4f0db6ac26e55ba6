// Package ignition describes the live system that the hosts boot, as an Ignition config.
package ignition

import (
	"embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_2"
	"github.com/coreos/ignition/v2/config/v3_2/types"
	"github.com/coreos/ignition/v2/config/validate"

	"github.com/bareboot/bareboot/data"
	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/pkg/config"
)

// System is all that a live system is made from.
type System struct {
	Config     *config.Config
	Manifests  *ztp.Set
	Release    *release.Release
	Identity   *identity.Identity
	Rendezvous netip.Addr
	// Networks holds the files of package hostnet.
	Networks map[string][]byte
	// Joining is set for hosts that are added to a running cluster. Their Identity has no signers.
	Joining *Joining
	// ServiceEnv is added to the service's environment.
	ServiceEnv map[string]string
}

// File is the content and mode of a file on the hosts.
type File struct {
	Data []byte
	Mode fs.FileMode
}

// Files holds files by their absolute paths.
type Files map[string]File

func (f Files) public(path string, data []byte) { f[path] = File{data, 0o644} }
func (f Files) secret(path string, data []byte) { f[path] = File{data, 0o600} }

// The containers mount these, so they must exist even when they are empty.
var mountedFolders = []string{"/etc/assisted/clusterconfig", "/etc/assisted/extra-manifests", "/etc/assisted/hostconfig", "/etc/assisted/manifests", tlsFolder}

const (
	configUnit = "bareboot-config.service"
	iscsiUnit  = "bareboot-iscsi.service"
)

// Ignition returns the config, in spec 3.2, which every release boots.
func (s *System) Ignition() ([]byte, error) {
	files, err := s.files()
	if err != nil {
		return nil, err
	}
	return s.render(files, func(unit string) bool { return unit != configUnit })
}

// files returns all that is particular to the cluster.
func (s *System) files() (Files, error) {
	files := Files{}
	s.addSite(files)
	s.addNetworks(files)
	s.addCredentials(files)
	return files, errors.Join(s.addManifests(files), s.addHosts(files), s.addEnvironment(files), s.addJoining(files))
}

func (s *System) render(files Files, startsAtBoot func(unit string) bool) ([]byte, error) {
	units, err := s.addPrograms(files, startsAtBoot)
	if err != nil {
		return nil, err
	}
	core := types.PasswdUser{Name: "core"}
	if s.Identity != nil && s.Identity.KubeadminHash != "" {
		core.PasswordHash = &s.Identity.KubeadminHash
	}
	for _, key := range s.Manifests.SSHKeys() {
		if key := types.SSHAuthorizedKey(key); !slices.Contains(core.SSHAuthorizedKeys, key) {
			core.SSHAuthorizedKeys = append(core.SSHAuthorizedKeys, key)
		}
	}
	result := types.Config{Ignition: types.Ignition{Version: types.MaxVersion.String()}, Systemd: types.Systemd{Units: units}, Passwd: types.Passwd{Users: []types.PasswdUser{core}}}
	for _, folder := range mountedFolders {
		result.Storage.Directories = append(result.Storage.Directories, types.Directory{Node: types.Node{Path: folder}, DirectoryEmbedded1: types.DirectoryEmbedded1{Mode: new(0o755)}})
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		source := "data:text/plain;charset=utf-8;base64," + base64.StdEncoding.EncodeToString(files[name].Data)
		// Ignition fails the boot on a file that the OS has already, unless told to overwrite.
		result.Storage.Files = append(result.Storage.Files, types.File{
			Node:          types.Node{Path: name, Overwrite: new(true)},
			FileEmbedded1: types.FileEmbedded1{Mode: new(int(files[name].Mode)), Contents: types.Resource{Source: &source}},
		})
	}
	if extra := s.Config.Settings.IgnitionConfig; extra != nil {
		if result, err = merge(result, extra); err != nil {
			return nil, fmt.Errorf("%s does not fit the live system's own config: %w; use other paths and unit names in it", s.Config.Settings.Ignition, err)
		}
	}
	return json.Marshal(result)
}

func merge(ours types.Config, extra []byte) (types.Config, error) {
	theirs, _, err := v3_2.Parse(extra)
	if err != nil {
		return ours, err
	}
	merged := v3_2.Merge(ours, theirs)
	if report := validate.ValidateWithContext(merged, nil); report.IsFatal() {
		return ours, errors.New(strings.TrimSpace(report.String()))
	}
	return merged, nil
}

// addTree adds the files under an embedded folder, at their paths within it.
func (f Files) addTree(tree embed.FS, folder string) error {
	return fs.WalkDir(tree, folder, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := tree.ReadFile(name)
		name = strings.TrimPrefix(name, folder)
		if f.public(name, content); path.Dir(name) == "/usr/local/bin" {
			f[name] = File{content, 0o755}
		}
		return err
	})
}

// addPrograms adds the scripts, which are the same for every cluster, and returns the units.
func (s *System) addPrograms(files Files, startsAtBoot func(unit string) bool) ([]types.Unit, error) {
	units := []types.Unit{{Name: "multipathd.service", Enabled: new(true)}}
	err := files.addTree(data.Host, "host")
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if path.Dir(name) != "/etc/systemd/system" {
			continue
		}
		unit := types.Unit{Name: path.Base(name), Contents: new(string(files[name].Data))}
		if strings.Contains(*unit.Contents, "\n[Install]\n") && startsAtBoot(unit.Name) && (unit.Name != iscsiUnit || s.Release.Version.HasISCSIBoot()) {
			unit.Enabled = new(true)
		}
		units = append(units, unit)
		delete(files, name)
	}
	return units, err
}

// KernelArguments returns what the live system needs beyond the base ISO's own.
func (s *System) KernelArguments() []string {
	var arguments []string
	if s.Manifests.IsExternal() && s.Manifests.ExternalPlatformName() == "oci" {
		arguments = append(arguments, "console=ttyS0")
	}
	if s.Manifests.FIPS() || s.Joining != nil && s.Joining.FIPS {
		arguments = append(arguments, "fips=1")
	}
	for _, argument := range s.Manifests.InfraEnv.Spec.KernelArguments {
		if !slices.Contains(arguments, argument.Value) {
			arguments = append(arguments, argument.Value)
		}
	}
	return append(arguments, s.Config.Settings.KernelArguments...)
}
