//go:build linux

package data_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const mirrors = `
[[registry]]
location = 'quay.io/ocp'
prefix = ''
[[registry.mirror]]
location = 'mirror.example.com:5000/ocp'
`

// newSite dials nothing: $OPEN and $REFUSED list what answers, and $NAMES what resolves, as NAME=ADDRESS.
func newSite(t *testing.T) host {
	h := newHost(t)
	h.write("/etc/containers/registries.conf", mirrors)
	h.fake("curl", `printf %s "${CONNECT-200}"`)
	h.fake("timeout", `
if [[ $2 == getent ]]; then
  for each in ${NAMES-}; do [[ ${each%=*} != "$5" ]] || echo "${each#*=} STREAM"; done
elif [[ " ${REFUSED-} " == *" $6:$7 "* ]]; then
  echo "bash: connect: Connection refused" >&2; exit 1
else
  [[ " ${OPEN-} " == *" $6:$7 "* ]]
fi`)
	return h
}

func TestDiagnosis(t *testing.T) {
	const (
		near     = "NAMES=mirror.example.com=192.0.2.9"
		far      = "NAMES=mirror.example.com=198.51.100.9"
		nearOpen = "OPEN=192.0.2.9:5000 192.0.2.20:8090"
		proxy    = "HTTPS_PROXY=http://user:p@ssword@192.0.2.8:3128/"
		viaProxy = "OPEN=192.0.2.8:3128 192.0.2.20:8090"
	)
	for name, c := range map[string]struct {
		variables []string
		want      string
	}{
		"all is well":          {[]string{near, nearOpen}, ""},
		"an unused gateway":    {[]string{near, nearOpen, "ABSENT=192.0.2.1"}, ""},
		"no gateway is needed": {[]string{near, nearOpen, "GATEWAY="}, ""},
		"a second address":     {[]string{near + " mirror.example.com=192.0.2.10", "OPEN=192.0.2.10:5000 192.0.2.20:8090"}, ""},
		"the source will do":   {[]string{"NAMES=quay.io=198.51.100.1", "OPEN=198.51.100.1:443 192.0.2.20:8090"}, ""},
		"services start":       {[]string{near, "REFUSED=192.0.2.9:5000 192.0.2.20:8090"}, ""},
		"it is the rendezvous": {[]string{near, "OPEN=192.0.2.9:5000", "ADDRESS=192.0.2.20"}, ""},
		"the rendezvous boots": {[]string{near, "OPEN=192.0.2.9:5000", "ABSENT=192.0.2.20 192.0.2.1"}, "Note: the rendezvous host 192.0.2.20"},

		"no link":           {[]string{"LINK=NO-CARRIER", "ADDRESS="}, "no network port has a link"},
		"an unplugged port": {[]string{"LINK=NO-CARRIER"}, "eno1 has no link"},
		"no address":        {[]string{"ADDRESS="}, "this host has no address: .* Ports with a link: eno1$"},
		"a BMC's address":   {[]string{"ADDRESS=169.254.0.2"}, "this host has no address"},
		"no route":          {[]string{far, "GATEWAY="}, "this host has no route to the registry mirror.example.com:5000"},
		"a wrong gateway":   {[]string{far, "ABSENT=192.0.2.1"}, "the gateway 192.0.2.1 does not answer on eno1, so the registry"},
		"a firewall":        {[]string{far}, "the registry mirror.example.com:5000 does not answer at 198.51.100.9, port 5000"},
		"no record":         {nil, `DNS does not resolve the registry mirror.example.com:5000: check the servers \(192.0.2.53\)`},
		"a dead DNS server": {[]string{"ABSENT=192.0.2.53"}, "the DNS server 192.0.2.53 does not answer"},
		"DNS beyond":        {[]string{"DNS=10.0.0.53", "ABSENT=192.0.2.1"}, "the gateway 192.0.2.1 .* the DNS server 10.0.0.53"},
		"one DNS answers":   {[]string{"DNS=10.0.0.53 192.0.2.53", "ABSENT=192.0.2.1"}, "DNS does not resolve"},
		"no DNS server":     {[]string{"DNS="}, "this host has no DNS server"},
		"rendezvous beyond": {
			[]string{near, nearOpen, "ABSENT=192.0.2.1", "SET=RENDEZVOUS_IP=10.0.0.20"}, "the gateway 192.0.2.1 .* the rendezvous host 10.0.0.20",
		},
		"the cluster beyond": {
			[]string{near + " api.lab.example.com=10.0.0.5", nearOpen, "ABSENT=192.0.2.1", "SET=WORKFLOW=addnodes"},
			"the gateway 192.0.2.1 .* api.lab.example.com",
		},

		"the proxy resolves":   {[]string{proxy, viaProxy}, ""},
		"the proxy is silent":  {[]string{proxy}, "the proxy 192.0.2.8 does not answer at 192.0.2.8, port 3128"},
		"the proxy is down":    {[]string{proxy, "REFUSED=192.0.2.8:3128"}, "the proxy 192.0.2.8 refuses connections on port 3128"},
		"the proxy forbids":    {[]string{proxy, viaProxy, "CONNECT=403"}, "the proxy 192.0.2.8 answers HTTP 403"},
		"a proxy's password":   {[]string{proxy, viaProxy, "CONNECT=407"}, "the proxy 192.0.2.8 refuses the credentials"},
		"an IPv6 proxy":        {[]string{"HTTPS_PROXY=http://[fd00::8]:3128", "OPEN=fd00::8:3128 192.0.2.20:8090"}, ""},
		"an unused proxy":      {[]string{proxy, "NO_PROXY=a, .Example.com", near, nearOpen}, ""},
		"no proxy for a port":  {[]string{proxy, "NO_PROXY=mirror.example.com:5000", near, nearOpen}, ""},
		"no proxy for another": {[]string{proxy, "NO_PROXY=ample.com,", near, nearOpen}, "the proxy 192.0.2.8 does not answer"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newSite(t)
			got := h.run(`
				for server in ${DNS-192.0.2.53}; do echo "nameserver $server"; done >$ROOT/etc/resolv.conf
				[[ -z $SET ]] || sed -i -e "\$a$SET" -e "/^${SET%%=*}=/d" $ROOT/etc/bareboot/settings
				source $LIB/diagnose.sh; diagnose`, c.variables...)
			if c.want == "" {
				assert.Empty(t, got)
			}
			assert.Regexp(t, "^"+c.want, got)
			assert.NotContains(t, got+h.read("/calls"), "ssword")
		})
	}
}

func TestRegistriesAreThoseThatPodmanTries(t *testing.T) {
	const appliance = "[[registry]]\n  location = \"quay.io/ocp/art\" # longer\n  blocked = true\n" +
		"  [[registry.mirror]]\n    location = \"own:5001/a\"\n  [[registry.mirror]]\n    location = \"own:5001/b\"\n"
	for conf, want := range map[string]string{
		"":                  "quay.io",
		mirrors:             "mirror.example.com:5000 quay.io",
		appliance + mirrors: "own:5001",
		strings.Replace(mirrors, "quay.io/ocp", "quay.io/oc", 1):             "quay.io",
		"[[registry]]\nprefix='*.io'\n[[registry.mirror]]\nlocation='m/a'\n": "m quay.io",
	} {
		h := newHost(t)
		h.write("/etc/containers/registries.conf", conf)
		assert.Equal(t, want, h.run("source $LIB/diagnose.sh; registries quay.io/ocp/art@sha256:1 | xargs"), conf)
	}
}

func TestAFaultIsAProblemOnlyIfItLasts(t *testing.T) {
	h := newSite(t)
	h.write("/proc/uptime", "0.5 1")
	// Each round takes 25 seconds. The cable is plugged in after four, and the install starts after five.
	h.fake("sleep", `now=$(($(cut -d. -f1 $ROOT/proc/uptime) + 25)); echo $now.5 >$ROOT/proc/uptime
		echo "$now $(cat $ROOT/run/bareboot/status/* 2>/dev/null | cut -c1-7) $(cd $ROOT/run/bareboot; compgen -G '*-fault')" >>$ROOT/rounds
		((now < 100)) || touch $ROOT/fixed
		((now < 125)) || touch $ROOT/run/bareboot/install-started`)
	h.write("/usr/local/share/bareboot/diagnose.sh", "source $LIB/api.sh\ndiagnose() { [[ -e $ROOT/fixed ]] || echo 'no link: plug it in'; }")
	assert.Equal(t, "Waiting for the network. So far, no link\nPROBLEM: no link: plug it in\nThe network works", h.run("bareboot-netcheck"))
	assert.Equal(t, "25 Waiting network-fault\n50 Waiting network-fault\n75 Waiting network-fault\n100 PROBLEM network-fault\n125  \n",
		h.read("/rounds"))
}

func TestAPullLeavesAFaultOfTheNetworkToItsCheck(t *testing.T) {
	for _, c := range []struct{ setup, cause, want string }{
		{"true", "dial tcp: lookup mirror", "PROBLEM: cannot pull it: DNS does not resolve"},
		{"touch $run_dir/network-fault", "dial tcp: lookup mirror", "Waiting for the network, to pull it"},
		{"touch $run_dir/network-fault", "x509: unknown authority", "PROBLEM: cannot pull it: the registry's certificate"},
	} {
		h := newHost(t)
		h.fake("podman", `echo "Error: $CAUSE" >&2; exit 1`)
		assert.Contains(t, h.run("source $LIB/containers.sh; sleep() { exit; }; "+c.setup+"; pull topic it image", "CAUSE="+c.cause), c.want)
	}
}
