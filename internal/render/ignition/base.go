package ignition

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/render/manifests"
	"github.com/bareboot/bareboot/internal/site"
)

const (
	registriesFile = "/etc/containers/registries.conf"
	chronyFile     = "/etc/chrony.conf"
)

// Base is the part of every image: SSH keys, kernel arguments, time, and access to the registry.
func Base(s site.Site) Part {
	part := newPart("bareboot-selinux.service")
	if s.Release.Version.HasISCSIBoot() {
		part.Units = append(part.Units, "bareboot-iscsi.service")
	}
	part.userConfig = userConfig{file: s.Settings.Ignition, content: string(s.Settings.IgnitionConfig)}

	// The orchestrator imposes this path.
	part.Files.Secret("/root/.docker/config.json", []byte(s.Registry.PullSecret))
	mirrorFiles := manifests.MirrorFiles(s.Registry)
	part.Files.Public(registriesFile, mirrorFiles[ztp.RegistriesConfFile])
	if bundle := mirrorFiles[ztp.CABundleFile]; len(bundle) > 0 {
		part.Files.Public("/etc/pki/ca-trust/source/anchors/domain.crt", bundle)
	}
	return Compose(loginAndTimePart(s), part)
}

// loginAndTimePart has no secret.
func loginAndTimePart(s site.Site) Part {
	part := newPart()
	part.KernelArgs = kernelArgs(s)
	for line := range strings.Lines(s.Live.SSHKeys) {
		if key := strings.TrimSpace(line); key != "" {
			part.sshKeys = append(part.sshKeys, key)
		}
	}
	if len(s.Live.NTPSources) > 0 {
		part.Files.Public(chronyFile, chronyConf(s.Live.NTPSources))
	}
	return part
}

// kernelArgs returns what the live system needs beyond the base ISO's own.
func kernelArgs(s site.Site) []string {
	var arguments []string
	if s.Cluster.IsExternal && s.Cluster.ExternalProvider == "oci" {
		arguments = append(arguments, "console=ttyS0")
	}
	if s.Cluster.FIPS {
		arguments = append(arguments, "fips=1")
	}
	for _, argument := range s.Live.KernelArguments {
		if !slices.Contains(arguments, argument) {
			arguments = append(arguments, argument)
		}
	}
	return append(arguments, s.Settings.KernelArguments...)
}

// chronyConf sets the clock before the first pull, which checks certificates.
func chronyConf(sources []string) []byte {
	text := []byte(`# The installed node starts from the hardware clock, so keep that right too.
rtcsync
# A new server's clock can be years out. Jump, but only at first.
makestep 1 5
`)
	for _, source := range sources {
		text = fmt.Appendf(text, "server %s iburst\n", source)
	}
	return text
}
