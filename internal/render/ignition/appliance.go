package ignition

import (
	"maps"
	"slices"

	"github.com/bareboot/bareboot/internal/format/cpiogz"
)

// releaseFile lets a host refuse the config image of another release.
const releaseFile = "/etc/bareboot/release"

// Unconfigured returns the config of a host that waits for a config image. It needs no Identity.
func (s *System) Unconfigured() ([]byte, error) {
	files := Files{}
	if err := s.addManifests(files); err != nil {
		return nil, err
	}
	s.addNetworks(files)
	s.addSite(files)
	files.public(releaseFile, []byte(s.Release.Digest()+"\n"))
	// The config unit starts the others.
	return s.render(files, func(unit string) bool {
		return slices.Contains([]string{configUnit, "bareboot-network.service", "bareboot-selinux.service", iscsiUnit}, unit)
	})
}

// ConfigArchive returns all that an unconfigured host lacks.
func (s *System) ConfigArchive() ([]byte, error) {
	files, err := s.files()
	if err != nil {
		return nil, err
	}
	files.public(releaseFile, []byte(s.Release.Digest()+"\n"))
	// An appliance may bring mirrors of its own.
	if !s.Manifests.Mirrors.Any() {
		delete(files, registriesFile)
	}
	var members []cpiogz.File
	for _, name := range slices.Sorted(maps.Keys(files)) {
		members = append(members, cpiogz.File{Path: name, Mode: files[name].Mode, Data: files[name].Data})
	}
	return cpiogz.Pack(members)
}
