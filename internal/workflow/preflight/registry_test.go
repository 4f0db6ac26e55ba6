package preflight

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	mirrors "github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/pkg/nmstate"
)

// zones is a network whose DNS servers differ in what they say of names outside the cluster.
type zones struct{ fakeNetwork }

const lacking, declining = closed, flaky

func (zones) lookUp(_ context.Context, resolver, name string) ([]string, error) {
	switch {
	case resolver == mute:
		return nil, errNoAnswer
	case resolver == declining && name == "api.c.example.com":
		return []string{vip}, nil
	case resolver == declining, resolver == refusing:
		return nil, errors.New("the server answers this machine with REFUSED")
	case name == "itself.example.com":
		return []string{"127.0.1.1"}, nil
	case resolver == working && (name == "mirror.example.com" || name == "proxy.example.com"):
		return []string{remote}, nil
	}
	return nil, nil
}

func TestRegistryNames(t *testing.T) {
	const good, bad, proxy = "mirror.example.com:5000/ocp", "other.example.com/ocp", "http://me:secret@proxy.example.com:3128"
	for _, test := range []struct {
		servers, mirrors, search string
		proxy                    ztp.Proxy
		hasDHCP, hasHostsFile    bool
		// want has the name and the outcome of each check.
		want string
	}{
		{servers: working, mirrors: good, want: "mirror.example.com passed"},
		{servers: working, mirrors: bad, want: "other.example.com failed"},
		{servers: working, want: "quay.io failed"},
		{servers: working, mirrors: "itself.example.com/ocp", want: "itself.example.com failed"},
		{servers: working, mirrors: bad + " " + good, want: "mirror.example.com passed, other.example.com warning"},
		{servers: working, mirrors: "192.0.2.1:5000/ocp [2001:db8::1]:5000/ocp"},
		{servers: working, mirrors: bad + " 192.0.2.1/ocp", want: "other.example.com warning"},
		{servers: working, mirrors: "mirror:5000/ocp", search: "lab.invalid, example.com", want: "mirror passed"},
		{servers: working, mirrors: bad, hasDHCP: true, want: "other.example.com warning"},
		{servers: working, mirrors: bad, hasHostsFile: true, want: "other.example.com warning"},
		{servers: working, proxy: ztp.Proxy{HTTPSProxy: proxy}, want: "proxy.example.com passed"},
		{servers: lacking, proxy: ztp.Proxy{HTTPSProxy: proxy}, want: "proxy.example.com failed"},
		{servers: working, proxy: ztp.Proxy{HTTPProxy: proxy}, want: "quay.io failed"},
		{servers: working, mirrors: bad, proxy: ztp.Proxy{HTTPSProxy: proxy, NoProxy: ".example.com"}, want: "other.example.com failed"},
		{servers: lacking + ", " + working, mirrors: good, want: "mirror.example.com failed, mirror.example.com passed"},
		{servers: working + ", " + lacking, mirrors: good, want: "mirror.example.com warning, mirror.example.com passed"},
		{servers: declining, mirrors: good, want: "mirror.example.com failed"},
		{servers: declining + ", " + working, mirrors: good, want: "mirror.example.com passed, mirror.example.com warning"},
		{servers: refusing, mirrors: good, want: "mirror.example.com not checked"},
		{servers: mute, mirrors: good, want: "mirror.example.com not checked"},
	} {
		network := fmt.Appendf(nil, `{interfaces: [{name: eth0, type: ethernet, ipv4: {enabled: true, dhcp: %t}}],
dns-resolver: {config: {server: [%s], search: [%s]}}}`, test.hasDHCP, test.servers, test.search)
		spec := site.Spec{
			Cluster:  site.Cluster{Name: "c", BaseDomain: "example.com", RendezvousIP: addresses(rendezvous)[0]},
			Hosts:    []site.Host{{Name: "a", Network: nmstate.Parse(network)}},
			Registry: site.Registry{Mirrors: mirrors.Rules{{Source: "quay.io/ocp", Mirrors: strings.Fields(test.mirrors)}}},
			Live:     site.LiveSystem{Proxy: test.proxy},
		}
		if test.hasHostsFile {
			spec.Settings.IgnitionConfig = []byte(`{"storage":{"files":[{"path":"/etc/hosts"}]}}`)
		}
		c := newChecker(spec, zones{})
		c.repositories = []string{"quay.io/ocp/release", "quay.io/ocp/components"}
		var got []string
		for _, check := range runProbes(t, c, c.checkRegistryNames) {
			got = append(got, strings.Fields(check.Subject)[0]+" "+string(check.Outcome))
		}
		assert.Equal(t, test.want, strings.Join(got, ", "), "%+v", test)
	}
}

func TestSkippingDNSLeavesTheHostsServersAlone(t *testing.T) {
	c := newChecker(specWithResolver(), zones{})
	c.repositories = []string{"quay.io/ocp/release"}
	c.SkipChecks = []string{"gateway", "ntp", "release-images", "bmc-login"}
	checks := runProbes(t, c, c.probes(true)...)
	require.NotEmpty(t, checks)
	assertCheck(t, "failed: there is no such record, so a cannot pull the release", checks[len(checks)-1])
	c.SkipChecks = append(c.SkipChecks, "dns")
	assert.Empty(t, runProbes(t, c, c.probes(true)...))
}
