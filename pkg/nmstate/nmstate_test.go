package nmstate_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bareboot/bareboot/internal/testutil/testenv"
	"github.com/bareboot/bareboot/pkg/nmstate"
)

const ovsCase = "pub-nmc-ovs-and-mac-identifier"

func recordedCases(t *testing.T) map[string]*nmstate.State {
	inputs, _ := filepath.Glob(filepath.Join(testenv.SharedData(t, "nmstate"), "*", "input.yaml"))
	if len(inputs) == 0 {
		t.Fatal("no cases")
	}
	cases := map[string]*nmstate.State{}
	for _, input := range inputs {
		text, err := os.ReadFile(input)
		if err != nil {
			t.Fatal(err)
		}
		cases[filepath.Dir(input)] = nmstate.Parse(text)
	}
	return cases
}

func TestKeyfilesEqualThoseOfNMState(t *testing.T) {
	for dir, state := range recordedCases(t) {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			if filepath.Base(dir) == ovsCase {
				for _, p := range state.Problems() {
					if p.Kind == nmstate.Invalid {
						t.Errorf("a valid document is called invalid: %v", p)
					}
				}
				if _, err := state.Keyfiles(); err == nil || !strings.Contains(err.Error(), "nmstatectl") {
					t.Errorf("got %v, want a pointer to nmstatectl", err)
				}
				return
			}
			for _, parsed := range []*nmstate.State{state, nmstate.Parse(state.JSON())} {
				files, err := parsed.Keyfiles()
				if err != nil {
					t.Fatal(err)
				}
				if expected, _ := filepath.Glob(filepath.Join(dir, "*.nmconnection")); len(expected) != len(files) {
					t.Errorf("got %d keyfiles, want %d", len(files), len(expected))
				}
				for _, file := range files {
					if want, _ := os.ReadFile(filepath.Join(dir, file.Name)); !bytes.Equal(file.Data, want) {
						t.Errorf("%s:\n%s\nwant:\n%s", file.Name, file.Data, want)
					}
				}
			}
		})
	}
}

// Settings that no recorded case has.
const everythingElse = `
interfaces:
- name: eno1
  description: "two\nlines = \\ [ipv4]"
  802.1x: {identity: host, eap-methods: [peap], phase2-auth: mschapv2, password: " a;b"}
- name: bond0
  type: bond
  link-aggregation: {mode: 1, ports-config: [{name: eno1, queue-id: 1}], options: {all_slaves_active: delivered, arp_interval: 100, arp_ip_target: 192.0.2.1}}
- name: br0
  type: linux-bridge
  bridge:
    options: {group-addr: "01:80:C2:00:00:04", vlan-protocol: 802.1q, multicast-router: 1, hash-max: 4096}
    port: [{name: bond0}]
- {name: enp175s0f0np0.1000, type: vlan, vlan: {base-iface: enp175s0f0np0, id: 1000}}
`

func TestNetworkManagerAcceptsEveryKeyfile(t *testing.T) {
	nmcli := testenv.Program(t, "nmcli")
	cases := recordedCases(t)
	cases["everything-else"] = nmstate.Parse([]byte(everythingElse))
	for name, c := range renderings {
		cases[name] = nmstate.Parse([]byte(c.document))
	}
	for dir, state := range cases {
		files, err := state.Keyfiles()
		if err != nil && filepath.Base(dir) != ovsCase {
			t.Error(err)
		}
		for _, file := range files {
			cmd := exec.Command(nmcli, "--offline", "connection", "modify", "connection.autoconnect-priority", "1")
			cmd.Stdin = bytes.NewReader(file.Data)
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%s/%s: %s", filepath.Base(dir), file.Name, output)
			}
		}
	}
}

func TestTextStaysInItsValue(t *testing.T) {
	files, err := nmstate.Parse([]byte(everythingElse)).Keyfiles()
	if err != nil {
		t.Fatal(err)
	}
	var all []string
	for _, file := range files {
		all = append(all, strings.Split(string(file.Data), "\n")...)
	}
	for _, want := range []string{
		`nmstate.interface.description=two\nlines = \\ [ipv4]`, `password=\sa;b`,
		"interface-name=enp175s0f0.1000", "group-address=01:80:C2:00:00:04", "mode=active-backup", "all_slaves_active=1",
	} {
		if !slices.Contains(all, want) {
			t.Errorf("no line %q", want)
		}
	}
}

func TestProblems(t *testing.T) {
	const static = "{name: eno1, ipv4: {enabled: true, address: [{ip: 192.0.2.10, prefix-length: 24}]}}"
	for _, c := range []struct {
		doc  string
		kind nmstate.Kind
		want string
	}{
		{"interfaces: [{name: v, type: vlan, vlan: {base-iface: eno1, id: 5000}}]", nmstate.Invalid, "interfaces[0].vlan.id: 5000 is out of range"},
		{"interfaces: [{name: v, type: vlan, vlan: {base-iface: eno1, id: 5}}]", nmstate.Undeclared, "vlan.base-iface"},
		{"interfaces: [{name: e, ipv4: {enabled: true, address: [{ip: 192.0.2.1, prefix-length: 240}]}}]", nmstate.Invalid, "prefix-length: 240"},
		{"interfaces: [{name: e, ipv4: {address: [{ip: 192.0.2.1, prefix-length: 24}]}}]", nmstate.NoEffect, "enabled: true"},
		{"interfaces: [{name: e, mac-address: zz}]", nmstate.Invalid, `"zz" is not a MAC`},
		{"interfaces: [{name: e, identifier: mac-address}]", nmstate.Invalid, "identifier"},
		{"interfaces: [{name: ../e}]", nmstate.Invalid, "not an interface name"},
		{"interfaces: [{name: e, mut: 1500}]", nmstate.Unsupported, `did you mean "mtu"`},
		{"interfaces: [{name: e, dispatch: {post-activation: x}}]", nmstate.Unsupported, "dispatch"},
		{"interfaces: [{name: e, type: bnod}]", nmstate.Invalid, `did you mean "bond"`},
		{"interfaces: [{name: b, type: bond, link-aggregation: {mode: 1, slaves: [e]}}]", nmstate.Invalid, `rename it to "port"`},
		{"interfaces: [{name: b, type: bond, link-aggregation: {port: [e]}}]", nmstate.Invalid, "needs a mode"},
		{"interfaces: [{name: b, type: bond, link-aggregation: {mode: 1, options: {miimon: 1, arp_interval: 1}}}]", nmstate.Invalid, "both in use"},
		{"interfaces: [" + static + ", {name: b, type: bond, link-aggregation: {mode: 1, port: [eno1]}}]", nmstate.Invalid, "cannot have IP"},
		{"interfaces: [{name: e, ipv6: {enabled: true, autoconf: true}}]", nmstate.Invalid, "autoconf"},
		{"{interfaces: [" + static + "], routes: {config: [{destination: 0.0.0.0/0, next-hop-interface: eno2}]}}",
			nmstate.Invalid, `"eno2", which is not declared`},
		{"{interfaces: [" + static + "], routes: {config: [{destination: '::/0', next-hop-interface: eno1}]}}", nmstate.Invalid, "ipv6 is not enabled"},
		{"{interfaces: [" + static + "], dns-resolver: {config: {server: ['2001:db8::1']}}}", nmstate.Invalid, "no interface has ipv6"},
		{"interfaces: []", nmstate.Invalid, "no interface gets a profile"},
	} {
		problems := nmstate.Parse([]byte(c.doc)).Problems()
		if !slices.ContainsFunc(problems, func(p nmstate.Problem) bool { return p.Kind == c.kind && strings.Contains(p.Error(), c.want) }) {
			t.Errorf("%s\ngot %v, want kind %d with %q", c.doc, problems, c.kind, c.want)
		}
	}
}

func TestNothingIsDroppedWhereNMStateDropsIt(t *testing.T) {
	files, err := nmstate.Parse([]byte(`
interfaces:
- {name: eno0}
- {name: eno1, ipv4: {enabled: true, address: [{ip: 192.0.2.10, prefix-length: 24}]}}
routes:
  config:
  - {destination: 0.0.0.0/0, next-hop-interface: eno1, next-hop-address: 192.0.2.1, metric: 1}
  - {destination: 0.0.0.0/0, next-hop-interface: eno1, next-hop-address: 192.0.2.1, metric: 2}
route-rules: {config: [{ip-to: 198.51.100.0/24}]}`)).Keyfiles()
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"route0=0.0.0.0/0,192.0.2.1,1", "route1=0.0.0.0/0,192.0.2.1,2", "routing-rule0=priority 30000 to 198.51.100.0/24 table 254"} {
		if !bytes.Contains(files[1].Data, []byte(want)) {
			t.Errorf("no %q in\n%s", want, files[1].Data)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(everythingElse))
	f.Add([]byte("{interfaces: [{name: e, ipv6: {enabled: 1, dhcp: 1}}], routes: {config: [{destination: '::1', route-type: blackhole}]}, " +
		"route-rules: {config: [{family: ipv4}]}, dns-resolver: {config: {server: ['fe80::1%e'], search: [a]}}}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		files, _ := nmstate.Parse(text).Keyfiles()
		for _, file := range files {
			if filepath.Base(file.Name) != file.Name || bytes.Count(file.Data, []byte("\n[connection]")) > 0 {
				t.Errorf("text escaped from its place in %q:\n%s", file.Name, file.Data)
			}
		}
	})
}
