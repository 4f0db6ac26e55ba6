package ignition

import (
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/data"
	"github.com/bareboot/bareboot/internal/format/macaddr"
	"github.com/bareboot/bareboot/internal/format/noproxy"
	"github.com/bareboot/bareboot/iso"
)

// Initramfs returns what a host needs to fetch its root file system from a URL: its static network, and the proxy.
func (s *System) Initramfs(rootfsURL string, isOurServer bool) ([]iso.InitrdFile, error) {
	files, proxy := Files{}, s.Manifests.Proxy()
	// RHEL 9's curl ignores networks in NO_PROXY, so the server is named outright.
	if server, err := url.Parse(rootfsURL); err == nil && server.Hostname() != "" && (isOurServer || noproxy.Covers(proxy.NoProxy, server.Hostname())) {
		proxy.NoProxy = noproxy.With(proxy.NoProxy, server.Hostname())
	}
	if variables := s.proxyVariables(proxy); proxy.HTTPProxy+proxy.HTTPSProxy != "" {
		text := []byte("[Service]\n")
		for _, variable := range variables {
			// curl reads http_proxy in lower case only.
			text = fmt.Appendf(text, "Environment=\"%s=%s\" \"%s=%[2]s\"\n", variable[0], variable[1], strings.ToLower(variable[0]))
		}
		files.secret("/etc/systemd/system/coreos-livepxe-rootfs.service.d/10-proxy.conf", text)
	}
	if len(s.Networks) > 0 {
		const unit, library = "bareboot-initrd-network.service", "/usr/local/share/bareboot/network.sh"
		if err := files.addTree(data.Initramfs, "initramfs"); err != nil {
			return nil, err
		}
		content, err := data.Host.ReadFile("host" + library)
		if err != nil {
			return nil, err
		}
		files.public(library, content)
		files["/etc/systemd/system/initrd.target.wants/"+unit] = File{[]byte("../" + unit), fs.ModeSymlink | 0o777}
		s.addNetworks(files)
		s.addDHCPHosts(files)
	}
	var sorted []iso.InitrdFile
	for _, name := range slices.Sorted(maps.Keys(files)) {
		sorted = append(sorted, iso.InitrdFile{Path: name[1:], Mode: files[name].Mode, Data: files[name].Data})
	}
	return sorted, nil
}

// addDHCPHosts spares the hosts without a static network the wait for a late adapter that has one.
func (s *System) addDHCPHosts(files Files) {
	isStatic := map[string]bool{}
	for _, network := range s.Manifests.NMStateConfigs {
		for _, card := range network.Spec.Interfaces {
			isStatic[macaddr.Normalize(card.MACAddress)] = true
		}
	}
	for _, host := range s.Config.Hosts {
		if macs := host.MACs(); !slices.ContainsFunc(macs, func(mac string) bool { return isStatic[mac] }) {
			for _, mac := range macs {
				files.public("/etc/bareboot/dhcp-macs/"+mac, nil)
			}
		}
	}
}
