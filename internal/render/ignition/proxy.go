package ignition

import (
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"strings"

	"github.com/bareboot/bareboot/internal/format/noproxy"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/render"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/iso"
)

const proxyFile = "/etc/systemd/system.conf.d/10-default-env.conf"

// proxy is the live system's, and the address of the assisted service, which is reached without it.
type proxy struct {
	ztp.Proxy
	service netip.Addr
}

// proxyPart gives every unit the proxy, and podman hands it to every container.
func proxyPart(s site.Site, service netip.Addr) Part {
	part := newPart()
	part.proxy = proxy{s.Live.Proxy, service}
	text := []byte("[Manager]\n")
	for _, each := range part.proxy.variables() {
		text = fmt.Appendf(text, "DefaultEnvironment=%s=\"%s\"\n", each.name, each.value)
	}
	part.Files.Secret(proxyFile, text)
	return part
}

func (p proxy) isSet() bool { return p.HTTPProxy != "" || p.HTTPSProxy != "" }

type variable struct{ name, value string }

var systemdEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "\n", `\n`, "\r", `\r`)

// variables escapes the values for a unit's quotes.
func (p proxy) variables() []variable {
	if p.isSet() && p.service.IsValid() && !noproxy.Covers(p.NoProxy, p.service.String()) {
		p.NoProxy = noproxy.With(p.NoProxy, p.service.String())
	}
	var variables []variable
	for _, each := range []variable{{"HTTP_PROXY", p.HTTPProxy}, {"HTTPS_PROXY", p.HTTPSProxy}, {"NO_PROXY", p.NoProxy}} {
		if each.value != "" {
			variables = append(variables, variable{each.name, systemdEscaper.Replace(each.value)})
		}
	}
	return variables
}

// Initramfs returns what a host needs to fetch its root file system from a URL: its static network, and the proxy.
// The proxy is bypassed for a server of our own.
func (p Part) Initramfs(rootfsURL string, isOurServer bool) []iso.InitrdFile {
	files := render.Files{}
	maps.Copy(files, p.InitramfsFiles)
	if p.proxy.isSet() {
		files.Secret("/etc/systemd/system/coreos-livepxe-rootfs.service.d/10-proxy.conf", p.proxy.rootfsDropIn(rootfsURL, isOurServer))
	}
	var sorted []iso.InitrdFile
	for _, name := range files.Paths() {
		sorted = append(sorted, iso.InitrdFile{Path: name[1:], Mode: files[name].Mode, Data: files[name].Data})
	}
	return sorted
}

// OnlyInitramfs returns what Initramfs needs of a part, so that a server need not keep the rest.
func (p Part) OnlyInitramfs() Part { return Part{InitramfsFiles: p.InitramfsFiles, proxy: p.proxy} }

func (p proxy) rootfsDropIn(rootfsURL string, isOurServer bool) []byte {
	// RHEL 9's curl ignores networks in NO_PROXY, so the server is named outright.
	server, err := url.Parse(rootfsURL)
	if err == nil && server.Hostname() != "" && (isOurServer || noproxy.Covers(p.NoProxy, server.Hostname())) {
		p.NoProxy = noproxy.With(p.NoProxy, server.Hostname())
	}
	text := []byte("[Service]\n")
	for _, each := range p.variables() {
		// curl reads http_proxy in lower case only.
		text = fmt.Appendf(text, "Environment=\"%s=%s\" \"%s=%[2]s\"\n", each.name, each.value, strings.ToLower(each.name))
	}
	return text
}
