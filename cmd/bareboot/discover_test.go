package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/bareboot/bareboot/internal/testutil/bmctest"
)

const discoverLine = "agent discover --hosts hosts.csv --force --gateway 192.168.111.1 --dns 192.168.111.1 --vlan 100 --bond 802.3ad"

func TestDiscoverFromRecordedBMCs(t *testing.T) {
	t.Parallel()
	s, sheet := newSite(t, "three-node"), "hostname,role,bmc,username,password,ip\n"
	for i, vendor := range []string{"dell-idrac9", "hpe-ilo6", "lenovo-xcc"} {
		sheet += fmt.Sprintf("master-%d,master,%s,admin,%s,192.168.111.2%[1]d\n", i, serveBMC(t, bmctest.Recorded(t, vendor)), bmctest.Password)
	}
	s.write("hosts.csv", sheet)
	before := s.files()
	s.run("agent discover --hosts hosts.csv").exits(1).says("agent-config.yaml exists", "--force")
	s.run(discoverLine+" --ports 1,9").exits(1).says(`has no port "9"`, "NIC.Embedded.1-1-1 70:b5:e8:f0:52:dc")
	assert.Equal(t, before, s.files())

	s.ok(discoverLine).says("master-0: the port is a guess", "master-2: the disk is a guess").omits(bmctest.Password, "master-1: the port", "prefix length")
	written := result{t: t, stdout: s.read("agent-config.yaml")}
	written.says("rendezvousIP: 192.168.111.20", `serialNumber: "233442ABA3AB"`, `# Or serialNumber: "233442ABA28A"`,
		`wwn: "0x600062b2218e23802fdc23942a65f7aa"`, "# Not used: port NIC3").omits("0a:8f:c3", bmctest.Password)
	assert.Regexp(t, `(?s)idrac-virtualmedia\+http://[0-9.:]+/redfish/v1/Systems/System.Embedded.1\n`+
		`.*redfish-virtualmedia\+http://[0-9.:]+/redfish/v1/Systems/1\n`,
		s.read("bmc.yaml"))
	s.ok("agent validate --strict").says("Warnings: 0")
	assert.Contains(t, s.build().files, "/etc/assisted/network/host0/bond0.100.nmconnection")
	s.moveToLoopback()
	s.build()
	s.ok("agent boot --dry-run")
}

func TestDiscoverReadsSheetsAsTheyAreSaved(t *testing.T) {
	t.Parallel()
	url := serveBMC(t, bmctest.Plain("SN", "52:54:00:00:01:00"))
	clean := "hostname,role,bmc,username,password,mac\na,master," + url + ",admin," + bmctest.Password + ",\nb,worker,,,,52:54:00:00:02:0a\n"
	discover := func(sheet string) (*site, result) {
		s := emptySite(t)
		s.write("hosts.csv", sheet)
		return s, s.run("agent discover --hosts hosts.csv")
	}
	want, first := discover(clean)
	first.exits(0).says("there is no rendezvousIP")
	assert.NotContains(t, want.read("agent-config.yaml"), "networkConfig")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	for _, sheet := range []string{
		"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"), wide,
		strings.ReplaceAll(clean, ",", " , "), "sep=;\n" + strings.ReplaceAll(clean, ",", ";"),
		"Rack 4, \"hostname\" list,,\n,,,\n\n" + strings.ReplaceAll(clean, "\n", ",,\n,,,\n"),
		"MAC Address,Notes, Password ,BMC,ROLE,User Name,Host Name\n,\"two\nlines\"," +
			bmctest.Password + "," + url + ",Control-Plane,admin, A \n52-54-00-00-02-0A,,,,Worker,,b",
	} {
		s, r := discover(sheet)
		r.exits(0)
		for _, name := range []string{"agent-config.yaml", "bmc.yaml"} {
			assert.Equal(t, want.read(name), s.read(name), sheet)
		}
	}
	for sheet, message := range map[string]string{
		"a,b\n1,2\n": "no header row",
		clean + "b,worker,,,,52:54:00:00:02:0b\n":                         "hosts.csv:4: error: hostname: duplicate hostname; first used on line 3",
		clean + "c,worker,bmc,admin,pass,word,more\n":                     "hosts.csv:4: error: the row has more cells",
		clean + "c,,,,,5.254E+11\n":                                       "formatted as text",
		clean + "é,,,,,52:54:00:00:02:0b\n":                               "hosts.csv:4: error: hostname: invalid hostname",
		clean + "c\x00d,,,,,52:54:00:00:02:0b\n":                          "hosts.csv:4: error: hostname: invalid hostname",
		clean + strings.Repeat("1,2,3,4,5,6,7\n", 100_000):                "hosts.csv:104: error: the rest of the file was not read",
		strings.Replace(clean, bmctest.Password, bmctest.Password+" ", 1): "hosts.csv:2: the password starts or ends with a space, which is kept",
		clean + "c,,,,,\n":                                                "neither a BMC nor a MAC",
		clean + "c,,bmc,admin,pa\"ss\n":                                   "a quote is out of place",
		strings.Replace(clean, "admin", "root", 1):                        "hosts.csv:2: a: log in: HTTP 401",
	} {
		s, r := discover(sheet)
		r.exits(1).says(message).omits(bmctest.Password)
		require.Len(t, s.files(), 1)
	}
}
