package discover_test

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/discover"
)

const (
	mac1 = "52:54:00:00:00:01"
	mac2 = "52:54:00:00:00:02"
	mac3 = "52:54:00:00:00:03"

	credentials = bmctest.Username + "," + bmctest.Password
	drives      = bmctest.SystemPath + "/Storage/1/Drives/"
)

// testDir is an asset directory.
type testDir struct {
	t    *testing.T
	path string
}

func newDir(t *testing.T) testDir { return testDir{t, t.TempDir()} }

func (d testDir) write(name, text string) string {
	path := filepath.Join(d.path, name)
	require.NoError(d.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// read returns "" for a missing file. No file may name an option, which only the command line's output translates.
func (d testDir) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(d.path, name))
	assert.NotRegexp(d.t, `(Discover|Options)\.[A-Z]`, string(text))
	return string(text)
}

func (d testDir) run(sheet string, request discover.Request) (discover.Result, error) {
	request.Sheet = d.write("hosts.csv", sheet)
	return discover.Run(d.t.Context(), workflow.Options{Dir: d.path}, request)
}

func (d testDir) mustRun(sheet string, request discover.Request) discover.Result {
	result, err := d.run(sheet, request)
	require.NoError(d.t, err)
	return result
}

type writtenHost struct {
	Interfaces []struct {
		MAC string `yaml:"macAddress"`
	}
	RootDeviceHints map[string]string `yaml:"rootDeviceHints"`
	NetworkConfig   any               `yaml:"networkConfig"`
}

func (d testDir) firstHost() writtenHost {
	var written struct{ Hosts []writtenHost }
	require.NoError(d.t, yaml.Unmarshal([]byte(d.read("agent-config.yaml")), &written))
	return written.Hosts[0]
}

func serve(t *testing.T, bmc *bmctest.BMC) string {
	server := httptest.NewServer(bmc)
	t.Cleanup(server.Close)
	return server.URL
}

// sheetFor has one host, a, with a BMC and perhaps MACs.
func sheetFor(url, macs string) string {
	return "hostname,bmc,username,password,mac\na," + url + "," + credentials + "," + macs + "\n"
}

func onNetwork(network discover.Network) discover.Request { return discover.Request{Network: network} }

func TestWritesBothFiles(t *testing.T) {
	bmc := bmctest.Plain("SN", mac1, mac2)
	url := serve(t, bmc)
	d := newDir(t)
	d.write("install-config.yaml", "metadata: {name: lab}\nnetworking: {machineNetwork: [{cidr: 192.0.2.0/26}]}")
	result := d.mustRun("hostname,role,bmc,username,password,ip,mac\nw,worker,,,,,"+mac3+"\nm,master,"+url+","+credentials+",192.0.2.20,\n",
		discover.Request{Network: discover.Network{Gateway: "192.0.2.1", DNS: []string{"192.0.2.2"}}, NTPSources: []string{"ntp.invalid"}})

	assert.Equal(t, `apiVersion: v1beta1
kind: AgentConfig
metadata:
  name: lab
rendezvousIP: 192.0.2.20
additionalNTPSources:
  - ntp.invalid
hosts:
  - hostname: w
    role: worker
    interfaces:
      - name: eth0
        macAddress: "52:54:00:00:00:03"
  - hostname: m
    role: master
    # Unconfirmed until the host's agent reports this disk, which is erased.
    # Chosen: SSD first, 128 GB
    # Or serialNumber: "secondSN" (SSD second, 128 GB)
    rootDeviceHints:
      serialNumber: "firstSN"
    # Not used: port NIC2 52:54:00:00:00:02
    interfaces:
      - name: eth0
        macAddress: "52:54:00:00:00:01"
    networkConfig:
      interfaces:
        - name: eth0
          type: ethernet
          state: up
          mac-address: "52:54:00:00:00:01"
          ipv4:
            enabled: true
            dhcp: false
            address:
              - ip: 192.0.2.20
                prefix-length: 26
          ipv6:
            enabled: false
      dns-resolver:
        config:
          server:
            - 192.0.2.2
      routes:
        config:
          - destination: 0.0.0.0/0
            next-hop-address: 192.0.2.1
            next-hop-interface: eth0
`, d.read("agent-config.yaml"))
	assert.Equal(t, fmt.Sprintf(`# Keep this file out of git, or use passwordEnv or passwordFile.
hosts:
  - hostname: m
    address: redfish-virtualmedia+%s/redfish/v1/Systems/1
    username: "admin"
    password: %q
`, url, bmctest.Password), d.read("bmc.yaml"))
	assert.Equal(t, discover.Result{
		Files: []string{filepath.Join(d.path, "agent-config.yaml"), filepath.Join(d.path, "bmc.yaml")},
		Confirm: []string{
			"w: no disk is known, so the installer chooses the one to erase; add rootDeviceHints if the host has several",
			"m: the disk is a guess among 2; confirm that serialNumber firstSN may be erased (SSD first, 128 GB)",
			"m: the port is a guess; confirm that 52:54:00:00:00:01 is cabled, or use Discover.Ports",
		},
	}, result)
	assert.Empty(t, bmc.State().Changes)
	assert.Zero(t, bmc.State().Sessions)
}

func TestNetworkConfig(t *testing.T) {
	for _, test := range []struct {
		name, ip string
		network  discover.Network
		want     string
		confirm  []string
	}{
		{name: "plain DHCP", want: "null", confirm: []string{"there is no rendezvousIP"}},
		{
			name: "DHCP on a VLAN", network: discover.Network{VLAN: 7, Gateway: "192.0.2.1"},
			want: `{interfaces: [
  {name: eth0, type: ethernet, state: up, mac-address: "52:54:00:00:00:01", ipv4: {enabled: false}, ipv6: {enabled: false}},
  {name: eth0.7, type: vlan, state: up, vlan: {base-iface: eth0, id: 7}, ipv4: {enabled: true, dhcp: true}, ipv6: {enabled: false}}]}`,
		},
		{
			name: "IPv6 on a VLAN on a bond", ip: "2001:db8::20", network: discover.Network{VLAN: 7, Bond: "802.3ad", Gateway: "2001:db8::1"},
			want: `{interfaces: [
  {name: eth0, type: ethernet, state: up}, {name: eth1, type: ethernet, state: up},
  {name: bond0, type: bond, state: up, link-aggregation: {mode: 802.3ad, options: {miimon: 100}, port: [eth0, eth1]},
   ipv4: {enabled: false}, ipv6: {enabled: false}},
  {name: bond0.7, type: vlan, state: up, vlan: {base-iface: bond0, id: 7},
   ipv4: {enabled: false}, ipv6: {enabled: true, dhcp: false, address: [{ip: "2001:db8::20", prefix-length: 64}]}}],
  routes: {config: [{destination: "::/0", next-hop-address: "2001:db8::1", next-hop-interface: bond0.7}]}}`,
			confirm: []string{"the prefix length 64 is a guess; confirm it, or use Discover.PrefixLength", "no DNS server; add one, or use Discover.DNS"},
		},
		{
			name: "no gateway", ip: "192.0.2.20/27",
			want: `{interfaces: [{name: eth0, type: ethernet, state: up, mac-address: "52:54:00:00:00:01",
  ipv4: {enabled: true, dhcp: false, address: [{ip: 192.0.2.20, prefix-length: 27}]}, ipv6: {enabled: false}}]}`,
			confirm: []string{"no default route, without which the install fails; add one, or use Discover.Gateway"},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			d := newDir(t)
			result := d.mustRun("hostname,ip,mac\na,"+test.ip+","+mac1+" "+mac2, onNetwork(test.network))
			var want any
			require.NoError(t, yaml.Unmarshal([]byte(test.want), &want))
			assert.Equal(t, want, d.firstHost().NetworkConfig)
			for _, text := range test.confirm {
				assert.Contains(t, strings.Join(result.Confirm, "\n"), text)
			}
			assert.NoFileExists(t, filepath.Join(d.path, "bmc.yaml"))
		})
	}
}

func TestPrefixLength(t *testing.T) {
	const stated = "networking:\n  machineNetwork:\n  - cidr: 192.0.2.0/25\n  - cidr: 10.0.0.0/20\n"
	for _, test := range []struct {
		name, installConfig, ip string
		requested, want         int
		isGuess                 bool
	}{
		{name: "the cell comes first", installConfig: stated, ip: "10.0.0.5/22", requested: 21, want: 22},
		{name: "then the request", installConfig: stated, ip: "10.0.0.5", requested: 21, want: 21},
		{name: "then the machine network", installConfig: stated, ip: "10.0.0.5", want: 20},
		{name: "the default, written out", installConfig: "networking: {machineNetwork: [{cidr: 10.0.0.0/16}]}", ip: "10.0.0.5", want: 16},
		{name: "the deprecated key", installConfig: "networking: {machineCIDR: 10.0.0.0/19}", ip: "10.0.0.5", want: 19},
		{name: "outside the machine networks", installConfig: stated, ip: "10.1.0.5", want: 24, isGuess: true},
		{name: "no networking", installConfig: "metadata: {name: lab}", ip: "10.0.0.5", want: 24, isGuess: true},
		{name: "no machine network", installConfig: "networking: {networkType: OVNKubernetes}", ip: "10.0.0.5", want: 24, isGuess: true},
		{name: "an empty list", installConfig: "networking: {machineNetwork: []}", ip: "10.0.0.5", want: 24, isGuess: true},
		{name: "invalid YAML", installConfig: "networking: [", ip: "10.0.0.5", want: 24, isGuess: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			d := newDir(t)
			d.write("install-config.yaml", test.installConfig)
			result := d.mustRun("hostname,ip,mac\na,"+test.ip+","+mac1, onNetwork(discover.Network{PrefixLength: test.requested}))
			assert.Contains(t, d.read("agent-config.yaml"), fmt.Sprintf("prefix-length: %d\n", test.want))
			assert.Equal(t, test.isGuess, strings.Contains(strings.Join(result.Confirm, "\n"), "prefix length"))
		})
	}
}

func TestRendezvousIP(t *testing.T) {
	const others = "hostname,role,ip,mac\na,arbiter,192.0.2.1," + mac1 + "\nb,,192.0.2.2," + mac2 + "\n"
	for _, test := range []struct{ sheet, requested, want string }{
		{others + "c,master,192.0.2.3," + mac3, "", "192.0.2.3"},
		{others + "c,master,dhcp," + mac3, "", "192.0.2.2"},
		{others, "192.0.2.9", "192.0.2.9"},
	} {
		d := newDir(t)
		d.mustRun(test.sheet, discover.Request{RendezvousIP: test.requested})
		assert.Contains(t, d.read("agent-config.yaml"), "rendezvousIP: "+test.want+"\n")
	}
}

func TestChoiceOfPorts(t *testing.T) {
	bmc := bmctest.Plain("SN", mac1, mac2, mac3)
	bmc.Resources[bmctest.SystemPath+"/EthernetInterfaces/NIC3"]["LinkStatus"] = "LinkUp"
	url := serve(t, bmc)
	const bond = "active-backup"
	for _, test := range []struct {
		name, inSheet, bond string
		ports, want         []string
		confirm, err        string
	}{
		{name: "a link is preferred", want: []string{mac3}},
		{name: "a bond takes two", bond: bond, want: []string{mac3, mac1}, confirm: mac3 + " and " + mac1 + " is cabled"},
		{name: "by id and by position", bond: bond, ports: []string{"nic2", "1"}, want: []string{mac2, mac1}},
		{name: "the sheet comes first", inSheet: mac2, bond: bond, ports: []string{"1"}, want: []string{mac2}, confirm: "its bond has one port"},
		{name: "past the end", ports: []string{"4"}, err: `a has no port "4"; choose from NIC1 ` + mac1 + ", NIC2 " + mac2 + ", NIC3 " + mac3 + " (link up)"},
		{name: "zero", ports: []string{"0"}, err: `Discover.Ports: a has no port "0"`},
		{name: "twice", bond: bond, ports: []string{"NIC1", "1"}, err: `port "1" of a is named twice`},
	} {
		t.Run(test.name, func(t *testing.T) {
			d := newDir(t)
			result, err := d.run(sheetFor(url, test.inSheet), onNetwork(discover.Network{Bond: test.bond, Ports: test.ports}))
			if test.err != "" {
				assert.ErrorContains(t, err, test.err)
				assert.Empty(t, d.read("agent-config.yaml")+d.read("bmc.yaml"))
				return
			}
			require.NoError(t, err)
			var macs []string
			for _, nic := range d.firstHost().Interfaces {
				macs = append(macs, nic.MAC)
			}
			assert.Equal(t, test.want, macs)
			if confirm := strings.Join(result.Confirm, "\n"); test.confirm == "" {
				assert.NotContains(t, confirm, "port")
			} else {
				assert.Contains(t, confirm, test.confirm)
			}
		})
	}
}

func TestChoiceOfDisk(t *testing.T) {
	drive := func(serial, kind string, gigabytes int64) bmctest.Object {
		return bmctest.Object{"SerialNumber": serial, "MediaType": kind, "CapacityBytes": gigabytes * 1e9, "Model": "two\nlines"}
	}
	for _, test := range []struct {
		name          string
		first, second bmctest.Object
		want, comment string
	}{
		{"the smaller", drive("1", "SSD", 960), drive("2", "SSD", 100), "2", `# Or serialNumber: "1" (SSD two lines, 960 GB)`},
		{"one that does not spin", drive("1", "HDD", 200), drive("2", "SSD", 960), "2", "# Chosen: SSD two lines, 960 GB"},
		{"one that is large enough", drive("1", "SSD", 99), drive("2", "HDD", 960), "2", "# Chosen: HDD"},
		{"one with an id", drive("", "SSD", 200), drive("2", "HDD", 960), "2", "# Without an id: SSD two lines, 200 GB"},
		{"none with an id", drive("", "SSD", 200), drive("", "SSD", 200), "", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			bmc := bmctest.Plain("SN", mac1)
			bmc.Resources[drives+"first"] = test.first
			bmc.Resources[drives+"second"] = test.second
			d := newDir(t)
			d.mustRun(sheetFor(serve(t, bmc), ""), discover.Request{})
			assert.Equal(t, test.want, d.firstHost().RootDeviceHints["serialNumber"])
			assert.Contains(t, d.read("agent-config.yaml"), test.comment)
		})
	}
}

func TestBMCFailures(t *testing.T) {
	url := serve(t, bmctest.Plain("SN", mac1))
	wrongUser := func(sheet string) string { return strings.Replace(sheet, ","+bmctest.Username+",", ",root,", 1) }
	d := newDir(t)

	_, err := d.run(sheetFor(url, mac2), discover.Request{})
	assert.ErrorIs(t, err, redfish.ErrWrongServer)
	_, err = d.run(wrongUser(sheetFor(url, "")), discover.Request{})
	assert.ErrorContains(t, err, "hosts.csv:2: a: log in: HTTP 401")
	_, err = d.run(sheetFor(serve(t, bmctest.Plain("SN")), ""), discover.Request{})
	assert.ErrorContains(t, err, "its BMC lists no MACs; put the host's MAC in the mac column")
	assert.Empty(t, d.read("agent-config.yaml")+d.read("bmc.yaml"))

	result := d.mustRun(wrongUser(sheetFor(url, mac1)), discover.Request{})
	assert.Contains(t, result.Confirm[0], "a: its BMC was not read, so it has no disk hint: log in: HTTP 401")
	assert.Empty(t, d.firstHost().RootDeviceHints)
}

func TestBMCTLS(t *testing.T) {
	serveTLS := func(maxVersion uint16) *httptest.Server {
		server := httptest.NewUnstartedServer(bmctest.Plain("SN", mac1))
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.TLS = &tls.Config{MinVersion: tls.VersionTLS10, MaxVersion: maxVersion}
		server.StartTLS()
		t.Cleanup(server.Close)
		return server
	}
	modern, old := serveTLS(tls.VersionTLS13), serveTLS(tls.VersionTLS10)
	ca := newDir(t).write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: modern.Certificate().Raw})))
	t.Chdir(filepath.Dir(ca))
	for _, test := range []struct {
		server         *httptest.Server
		request        discover.Request
		defaults, hint string
	}{
		{server: modern, hint: "use Discover.CAFile, or Discover.Insecure to skip TLS verification"},
		{server: modern, request: discover.Request{CAFile: "ca.pem"}, defaults: "  caFile: " + ca + "\n"},
		{server: old, request: discover.Request{Insecure: true}, hint: "if the BMC's firmware is old and cannot be updated, use Discover.LegacyTLS"},
		{server: old, request: discover.Request{Insecure: true, LegacyTLS: true}, defaults: "  disableCertificateVerification: true\n  legacyTLS: true\n"},
	} {
		d := newDir(t)
		_, err := d.run(sheetFor(test.server.URL, ""), test.request)
		if test.hint == "" {
			require.NoError(t, err)
			assert.Contains(t, d.read("bmc.yaml"), "defaults:\n"+test.defaults+"#")
			continue
		}
		require.Error(t, err)
		message, advice := hint.Split(err)
		assert.Equal(t, test.hint, advice)
		assert.Contains(t, message, "TLS")
		assert.NotContains(t, message, "bmc.yaml")
	}
}

func TestExistingFilesAreKept(t *testing.T) {
	bmc := bmctest.Plain("SN", mac1)
	sheet := sheetFor(serve(t, bmc), "")
	for _, name := range []string{"agent-config.yaml", "bmc.yaml"} {
		d := newDir(t)
		d.write(name, "mine")
		_, err := d.run(sheet, discover.Request{})
		assert.ErrorContains(t, err, name+" exists, and was not changed; move it away, or use Discover.Force to replace it")
		assert.Equal(t, "mine", d.read("agent-config.yaml")+d.read("bmc.yaml"))

		d.mustRun(sheet, discover.Request{Force: true})
		assert.Contains(t, d.read(name), "hostname: a")
	}

	d := newDir(t)
	bmc.Change(func() {
		bmc.Intercept = func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
			d.write("bmc.yaml", "written meanwhile")
			next(w, r)
		}
	})
	_, err := d.run(sheet, discover.Request{})
	assert.ErrorContains(t, err, "bmc.yaml exists")
	assert.Equal(t, "written meanwhile", d.read("agent-config.yaml")+d.read("bmc.yaml"))
}

func TestInvalidRequests(t *testing.T) {
	for want, request := range map[string]discover.Request{
		`Discover.Gateway: invalid IP address "router"`:                      onNetwork(discover.Network{Gateway: "router"}),
		`Discover.DNS: invalid IP address "192.0.2"`:                         onNetwork(discover.Network{DNS: []string{"192.0.2.1", "192.0.2"}}),
		`Discover.RendezvousIP: invalid IP address "192.0.2.1/24"`:           {RendezvousIP: "192.0.2.1/24"},
		"Discover.VLAN: invalid VLAN id 4095":                                onNetwork(discover.Network{VLAN: 4095}),
		"Discover.PrefixLength: invalid prefix length 129":                   onNetwork(discover.Network{PrefixLength: 129}),
		`Discover.Bond: invalid bond mode "802.3a"; did you mean "802.3ad"?`: onNetwork(discover.Network{Bond: "802.3a"}),
		"Discover.Ports names several ports, which need a bond":              onNetwork(discover.Network{Ports: []string{"1", "2"}}),
		"Discover.Insecure and Discover.CAFile contradict each other":        {Insecure: true, CAFile: "ca.pem"},
	} {
		_, err := newDir(t).run("hostname,mac\na,"+mac1, request)
		assert.ErrorContains(t, err, want)
	}
}
