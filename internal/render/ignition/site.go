package ignition

import (
	"fmt"
	"strings"

	"github.com/bareboot/bareboot/internal/format/noproxy"
	"github.com/bareboot/bareboot/internal/format/ztp"
)

const registriesFile = "/etc/containers/registries.conf"

// addSite adds the way to the registry: credentials, mirrors, CA, proxy and time.
func (s *System) addSite(files Files) {
	// The orchestrator imposes this path.
	files.secret("/root/.docker/config.json", []byte(s.Manifests.PullSecret()))
	files.public(registriesFile, s.Manifests.Mirrors.RegistriesConf())
	if len(s.Manifests.CABundle) > 0 {
		files.public("/etc/pki/ca-trust/source/anchors/domain.crt", s.Manifests.CABundle)
	}
	files.secret("/etc/systemd/system.conf.d/10-default-env.conf", s.defaultEnvironment())
	if sources := s.Manifests.NTPSources(); len(sources) > 0 {
		files.public("/etc/chrony.conf", chronyConf(sources))
	}
}

var systemdEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "\n", `\n`, "\r", `\r`)

// proxyVariables returns names and values, the latter escaped for a unit's quotes.
func (s *System) proxyVariables(proxy ztp.Proxy) (variables [][2]string) {
	if proxy.HTTPProxy+proxy.HTTPSProxy != "" && s.Rendezvous.IsValid() && !noproxy.Covers(proxy.NoProxy, s.Rendezvous.String()) {
		proxy.NoProxy = noproxy.With(proxy.NoProxy, s.Rendezvous.String())
	}
	for _, variable := range [][2]string{{"HTTP_PROXY", proxy.HTTPProxy}, {"HTTPS_PROXY", proxy.HTTPSProxy}, {"NO_PROXY", proxy.NoProxy}} {
		if variable[1] != "" {
			variables = append(variables, [2]string{variable[0], systemdEscaper.Replace(variable[1])})
		}
	}
	return variables
}

// defaultEnvironment gives every unit the proxy, and podman hands it to every container.
func (s *System) defaultEnvironment() []byte {
	text := []byte("[Manager]\n")
	for _, variable := range s.proxyVariables(s.Manifests.Proxy()) {
		text = fmt.Appendf(text, "DefaultEnvironment=%s=\"%s\"\n", variable[0], variable[1])
	}
	return text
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
