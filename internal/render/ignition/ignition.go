// Package ignition composes the live system that the hosts boot from parts, and
// renders it as an Ignition config, as a config image's archive, or as initramfs files.
package ignition

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_2"
	"github.com/coreos/ignition/v2/config/v3_2/types"
	"github.com/coreos/ignition/v2/config/validate"

	"github.com/bareboot/bareboot/data"
	"github.com/bareboot/bareboot/internal/format/cpiogz"
	"github.com/bareboot/bareboot/internal/format/revision"
	"github.com/bareboot/bareboot/internal/render"
	"github.com/bareboot/bareboot/internal/util/hint"
)

// Part is a piece of a live system, or several that Compose has joined.
type Part struct {
	// Files has absolute paths. InitramfsFiles are needed only by a host that fetches its root file system.
	Files, InitramfsFiles render.Files
	// Units names those of package data that start at boot.
	Units      []string
	KernelArgs []string
	// Revision is set by WithRevision.
	Revision revision.Revision

	// One part at most sets each of these.
	sshKeys      []string
	passwordHash string
	proxy        proxy
	userConfig   userConfig

	// err is returned when the part is rendered, so that a list of parts reads as a list.
	err error
}

// userConfig is an Ignition config of the user's, which is merged into ours.
type userConfig struct{ file, content string }

func newPart(units ...string) Part {
	return Part{Files: render.Files{}, InitramfsFiles: render.Files{}, Units: units}
}

// Compose joins parts. Where two have the same file, the later one wins.
func Compose(parts ...Part) Part {
	whole := newPart()
	for _, part := range parts {
		maps.Copy(whole.Files, part.Files)
		maps.Copy(whole.InitramfsFiles, part.InitramfsFiles)
		whole.Units = append(whole.Units, part.Units...)
		whole.KernelArgs = append(whole.KernelArgs, part.KernelArgs...)
		whole.sshKeys = append(whole.sshKeys, part.sshKeys...)
		whole.passwordHash = cmp.Or(part.passwordHash, whole.passwordHash)
		whole.proxy = cmp.Or(part.proxy, whole.proxy)
		whole.userConfig = cmp.Or(part.userConfig, whole.userConfig)
		whole.err = errors.Join(whole.err, part.err)
	}
	return whole
}

// The containers mount these, so they must exist even when they are empty.
var mountedDirectories = []string{clusterConfigDirectory, extraManifestsDirectory, hostConfigDirectory, manifestsDirectory, tlsDirectory}

// Ignition returns the config, in spec 3.2, which every release boots.
// It adds the scripts and units of package data, which are the same in every image.
func (p Part) Ignition() ([]byte, error) {
	files, err := embedded(data.Host, "host")
	if err := cmp.Or(p.err, err); err != nil {
		return nil, err
	}
	maps.Copy(files, p.Files)

	result := types.Config{Ignition: types.Ignition{Version: types.MaxVersion.String()}}
	result.Passwd.Users = []types.PasswdUser{p.coreUser()}
	result.Systemd.Units = []types.Unit{{Name: "multipathd.service", Enabled: new(true)}}
	for _, name := range mountedDirectories {
		directory := types.Directory{Node: types.Node{Path: name}}
		directory.Mode = new(0o755)
		result.Storage.Directories = append(result.Storage.Directories, directory)
	}
	for _, name := range files.Paths() {
		if path.Dir(name) == "/etc/systemd/system" {
			result.Systemd.Units = append(result.Systemd.Units, p.unit(path.Base(name), files[name]))
		} else {
			result.Storage.Files = append(result.Storage.Files, storageFile(name, files[name]))
		}
	}
	if p.userConfig.content == "" {
		return json.Marshal(result)
	}
	merged, err := merge(result, p.userConfig.content)
	if err != nil {
		return nil, hint.Errorf("%s conflicts with the live system's own config: %w", p.userConfig.file, err).
			WithHint("use other paths and unit names in it")
	}
	return json.Marshal(merged)
}

func (p Part) coreUser() types.PasswdUser {
	core := types.PasswdUser{Name: "core"}
	if p.passwordHash != "" {
		core.PasswordHash = &p.passwordHash
	}
	for _, key := range p.sshKeys {
		if key := types.SSHAuthorizedKey(key); !slices.Contains(core.SSHAuthorizedKeys, key) {
			core.SSHAuthorizedKeys = append(core.SSHAuthorizedKeys, key)
		}
	}
	return core
}

func (p Part) unit(name string, file render.File) types.Unit {
	unit := types.Unit{Name: name, Contents: new(string(file.Data))}
	if slices.Contains(p.Units, name) {
		unit.Enabled = new(true)
	}
	return unit
}

func storageFile(name string, file render.File) types.File {
	source := "data:text/plain;charset=utf-8;base64," + base64.StdEncoding.EncodeToString(file.Data)
	// Ignition fails the boot on a file that the OS has already, unless told to overwrite.
	return types.File{
		Node:          types.Node{Path: name, Overwrite: new(true)},
		FileEmbedded1: types.FileEmbedded1{Mode: new(int(file.Mode)), Contents: types.Resource{Source: &source}},
	}
}

func merge(ours types.Config, userConfig string) (types.Config, error) {
	theirs, _, err := v3_2.Parse([]byte(userConfig))
	if err != nil {
		return ours, err
	}
	merged := v3_2.Merge(ours, theirs)
	if report := validate.ValidateWithContext(merged, nil); report.IsFatal() {
		return ours, errors.New(strings.TrimSpace(report.String()))
	}
	return merged, nil
}

// Archive returns the files alone, as a config image holds them.
func (p Part) Archive() ([]byte, error) {
	if p.err != nil {
		return nil, p.err
	}
	var members []cpiogz.File
	for _, name := range p.Files.Paths() {
		members = append(members, cpiogz.File{Path: name, Mode: p.Files[name].Mode, Data: p.Files[name].Data})
	}
	return cpiogz.Pack(members)
}

// embedded returns the files under a directory of package data, at their paths within it.
func embedded(tree fs.FS, directory string) (render.Files, error) {
	files := render.Files{}
	err := fs.WalkDir(tree, directory, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(tree, name)
		file := render.File{Data: content, Mode: 0o644}
		name = strings.TrimPrefix(name, directory)
		if path.Dir(name) == "/usr/local/bin" {
			file.Mode = 0o755
		}
		files[name] = file
		return err
	})
	return files, err
}
