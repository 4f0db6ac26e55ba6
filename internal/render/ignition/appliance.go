package ignition

import (
	"net/netip"

	"github.com/bareboot/bareboot/internal/render/manifests"
	"github.com/bareboot/bareboot/internal/site"
)

// Unconfigured is the part that waits for a config image. Its unit then starts those of Install.
func Unconfigured(s site.Site) Part {
	return Compose(
		newPart("bareboot-config.service"), releasePart(s), proxyPart(s, netip.Addr{}),
		manifestsPart(manifests.ForHosts(s)), extraManifestsPart(s),
	)
}

// ForConfigImage adapts the system of an install to hosts that booted unconfigured.
func ForConfigImage(s site.Site, install Part) Part {
	part := Compose(install, releasePart(s))
	// An appliance may bring mirrors of its own.
	if !s.Registry.Mirrors.Any() {
		delete(part.Files, registriesFile)
	}
	return part
}

// releasePart lets a host refuse the config image of another release.
func releasePart(s site.Site) Part {
	part := newPart()
	part.Files.Public("/etc/bareboot/release", []byte(s.Release.Digest()+"\n"))
	return part
}
