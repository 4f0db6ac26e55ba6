package preflight

import (
	"fmt"
	"testing"

	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/pkg/nmstate"
)

func withNetwork(host site.Host, interfaces string, macs ...string) site.Host {
	host.NICs, host.BootMAC = nil, site.MAC(macs[0])
	for i, mac := range macs {
		host.NICs = append(host.NICs, site.NIC{Name: fmt.Sprint("eth", i), MAC: site.MAC(mac)})
	}
	host.Network = nmstate.Parse([]byte("interfaces: [" + interfaces + "]"))
	return host
}

const (
	bond     = `{name: bond0, type: bond, ipv4: {enabled: true, dhcp: true}, link-aggregation: {mode: 802.3ad, port: [eth0, eth1]}}`
	onePort  = `{name: eth0, type: ethernet, ipv4: {enabled: true, dhcp: true}}`
	twoPorts = onePort + `, {name: eth1, type: ethernet, ipv4: {enabled: true, dhcp: true}}`
)

func withBond(host site.Host, first, second string) site.Host {
	return withNetwork(host, bond, first, second)
}

func TestEveryMAC(t *testing.T) {
	const typo, otherCard = "52:54:00:00:00:20", "b8:3f:d2:00:00:09"
	const unlisted = "the BMC does not list " + typo + " (eth1)"
	two := []string{hostMAC, otherMAC}
	for _, test := range []struct {
		listed                     []string
		interfaces, second, serial string
		want                       string
	}{
		{two, bond, otherMAC, "", "passed: the server has " + hostMAC + " (eth0), " + otherMAC + " (eth1)"},
		{two, bond, typo, "", "failed: " + unlisted + "\nIt lists:\n- " + hostMAC + ", port NIC1\n- " + otherMAC},
		{two, bond, otherCard, "", "failed: "},
		{two, twoPorts, typo, "", "failed: "},
		{two, twoPorts, "54:54:00:00:00:02", "", "failed: "},
		{two, twoPorts, otherCard, "", "warning: the BMC does not list " + otherCard + " (eth1), nor any port of that maker"},
		{two, onePort, typo, "", "warning: " + unlisted + ", which no networkConfig uses"},
		{two, onePort + ", {name: eth1, type: ethernet, state: down}", typo, "", "warning: " + unlisted + ", which no networkConfig uses"},
		{two, bond, typo, "SN", "warning: " + unlisted + ", but it may leave out a port"},
		{two[:1], bond, typo, "", "warning: " + unlisted + ", and has fewer ports"},
		{[]string{hostMAC, hostMAC}, bond, typo, "", "warning: " + unlisted + ", but it may leave out a port: it shows a running bond's MAC"},
		{two, onePort + `, {name: b, type: ethernet, identifier: mac-address, mac-address: "` + typo + `"}`, hostMAC, "", "failed: "},
	} {
		host := withNetwork(hostOn(t, bmctest.Plain("SN", test.listed...)), test.interfaces, hostMAC, test.second)
		host.BMC.SerialNumber = test.serial
		assertCheck(t, test.want, checkOf(t, host, "bmc-macs"))
	}
}

func TestLinks(t *testing.T) {
	const up, down = "LinkUp", "LinkDown"
	for _, test := range []struct {
		power, interfaces string
		// links has the host's two ports, and then one of another card.
		links [3]any
		want  string
	}{
		{"On", bond, [3]any{up, up, down}, "passed: there is a link on"},
		{"On", bond, [3]any{up, down, nil}, "warning: there is no link on " + otherMAC + " (eth1), though"},
		{"On", bond, [3]any{"NoLink", down, up}, "warning: there is no link on " + hostMAC},
		{"On", bond, [3]any{down, down, down}, "not checked: the BMC shows no link, as many do"},
		{"On", bond, [3]any{up, nil, nil}, "not checked: "},
		{"On", onePort, [3]any{up, down, nil}, "passed: "},
		{"On", "", [3]any{down, up, nil}, "passed: there is a link on " + otherMAC},
		{"Off", bond, [3]any{down, down, up}, "not checked: the server is off"},
		{"Off", bond, [3]any{up, down, nil}, "warning: "},
	} {
		bmc := bmctest.Plain("SN", hostMAC, otherMAC, "b8:3f:d2:00:00:09")
		bmc.System()["PowerState"] = test.power
		for i, link := range test.links {
			bmc.Resources[fmt.Sprint(bmctest.SystemPath, "/EthernetInterfaces/NIC", i+1)]["LinkStatus"] = link
		}
		assertCheck(t, test.want, checkOf(t, withNetwork(hostOn(t, bmc), test.interfaces, hostMAC, otherMAC), "bmc-link"))
	}
}
