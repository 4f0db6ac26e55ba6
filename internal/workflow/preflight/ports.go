package preflight

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/nmstate"
	"github.com/bareboot/bareboot/pkg/status"
)

// nic is a MAC of a host's config.
type nic struct {
	name, mac string
	// isUsed is set if the host's networkConfig brings it up.
	isUsed, isBondPort bool
}

func (n nic) String() string {
	if n.name == "" {
		return n.mac
	}
	return fmt.Sprintf("%s (%s)", n.mac, n.name)
}

// nicsOf leaves out InfiniBand addresses, which BMCs do not list.
func nicsOf(host site.Host) (nics []nic) {
	var profiles []nmstate.Interface
	if host.Network != nil {
		profiles = host.Network.Interfaces()
	}
	add := func(name, mac string) {
		if len(mac) != len("00:00:00:00:00:00") || slices.ContainsFunc(nics, func(known nic) bool { return known.mac == mac }) {
			return
		}
		i := slices.IndexFunc(profiles, func(p nmstate.Interface) bool { return p.Name == name || p.MatchesByMAC && p.MAC == mac })
		isUsed := i >= 0 && !profiles[i].IsDown
		isItsBond := func(p nmstate.Interface) bool { return p.Type == "bond" && p.Name == profiles[i].Controller }
		nics = append(nics, nic{name: name, mac: mac, isUsed: isUsed, isBondPort: isUsed && slices.ContainsFunc(profiles, isItsBond)})
	}
	for _, each := range host.NICs {
		add(each.Name, string(each.MAC))
	}
	for _, p := range profiles {
		if p.MatchesByMAC {
			add(p.Name, p.MAC)
		}
	}
	add("", string(host.BootMAC))
	return nics
}

// checkPorts takes the result of Verify. On the host's own server, it looks at each MAC and its link.
func checkPorts(ctx context.Context, client *redfish.Client, host site.Host, proof redfish.Proof, err error) []status.Check {
	about := subject{workflow.CheckBMCMACs, host.Label()}
	switch {
	case err != nil:
		return about.fromBMCError(err)
	case proof.MAC == "" && proof.BySerial:
		return about.warning("the server has the expected serial number, but its BMC lists none of the host's MACs",
			"check them on the server: with a wrong MAC the host gets no network")
	case proof.MAC == "":
		return about.notChecked("the BMC lists no MACs", "check its serial number, and boot with "+option.ConfirmedHosts.Is(about.name))
	}
	nics := nicsOf(host)
	var macs []string
	for _, each := range nics {
		macs = append(macs, each.mac)
	}
	ports, gap, err := client.PortsWith(ctx, macs)
	if err != nil {
		return about.fromError(status.NotChecked, err)
	}
	if proof.BySerial && gap == "" {
		gap = "the host's serialNumber allows for that"
	}
	links := checkLinks(subject{workflow.CheckBMCLink, host.Label()}, nics, ports, client.Facts().Power == redfish.On)
	return append(checkMACs(about, nics, ports, gap), links...)
}

func portOf(each nic, ports []redfish.Port) (redfish.Port, bool) {
	i := slices.IndexFunc(ports, func(port redfish.Port) bool { return slices.Contains(port.MACs, each.mac) })
	if i < 0 {
		return redfish.Port{}, false
	}
	return ports[i], true
}

func checkMACs(about subject, nics []nic, ports []redfish.Port, gap string) []status.Check {
	missing := slices.DeleteFunc(slices.Clone(nics), func(each nic) bool { _, ok := portOf(each, ports); return ok })
	if len(missing) == 0 {
		return about.passed("the server has " + joinNICs(nics))
	}
	detail, list := "the BMC does not list "+joinNICs(missing), listing("It lists:", ports, describePort)
	isWrong := func(each nic) bool { return each.isBondPort || each.isUsed && !mayBeOfOtherCard(each.mac, ports) }
	const check = "check it on the server: a port with a wrong MAC may get no network"
	switch {
	case gap != "":
		return about.warning(detail+", but it may leave out a port: "+gap+list, check)
	case len(ports) < len(nics):
		return about.warning(detail+", and has fewer ports than the host's config, so it may leave out a card"+list, check)
	case !slices.ContainsFunc(missing, func(each nic) bool { return each.isUsed }):
		return about.warning(detail+", which no networkConfig uses"+list, "correct or remove it")
	case !slices.ContainsFunc(missing, isWrong):
		return about.warning(detail+", nor any port of that maker, so it may leave out a card"+list, check)
	}
	return about.failed(detail+list, "correct the MAC; if the BMC only leaves out a NIC, "+
		"put the serial number from the server's label in "+config.BMCFile+" as serialNumber")
}

// mayBeOfOtherCard reports whether a MAC is a maker's, and neither that of a listed port nor one typo away from it.
func mayBeOfOtherCard(mac string, ports []redfish.Port) bool {
	isLocal := strings.ContainsRune("2367abef", rune(mac[1]))
	return !isLocal && !slices.ContainsFunc(ports, func(port redfish.Port) bool {
		return makerOf(port.MACs[0]) == makerOf(mac) || port.MACs[0][8:] == mac[8:]
	})
}

func makerOf(mac string) string { return mac[:len("00:00:00")] }

// checkLinks never fails: running servers show LinkDown on ports that work, and most cards have no power while the server is off.
func checkLinks(about subject, nics []nic, ports []redfish.Port, isOn bool) []status.Check {
	// Without a networkConfig, any one port will do for DHCP.
	needsAll := slices.ContainsFunc(nics, func(each nic) bool { return each.isUsed })
	var up, down, unsure []nic
	for _, each := range nics {
		port, isListed := portOf(each, ports)
		wouldShow := func(other redfish.Port) bool {
			return other.HasLink && (isOn || makerOf(other.MACs[0]) == makerOf(each.mac))
		}
		switch {
		case !isListed || needsAll && !each.isUsed:
		case port.HasLink:
			up = append(up, each)
		case port.IsDown && slices.ContainsFunc(ports, wouldShow):
			down = append(down, each)
		default:
			unsure = append(unsure, each)
		}
	}
	switch {
	case len(up) > 0 && (!needsAll || len(down)+len(unsure) == 0):
		return about.passed("there is a link on " + joinNICs(up))
	case len(down) > 0:
		return about.warning("there is no link on "+joinNICs(down)+", though there is on another port"+
			listing("The BMC lists:", ports, describePort),
			"check the cable and the switch's port, and that the MAC is that of the cabled port")
	case len(unsure) == 0:
		return nil
	case !isOn:
		return about.notChecked("the server is off, and its BMC shows no link"+listing("That is on:", unsure, nic.String), "")
	}
	return about.notChecked("the BMC shows no link, as many do on ports that work"+listing("That is on:", unsure, nic.String),
		"check the cables")
}

func joinNICs(nics []nic) string {
	var names []string
	for _, each := range nics {
		names = append(names, each.String())
	}
	return strings.Join(names, ", ")
}

func describePort(port redfish.Port) string {
	text := strings.Join(port.MACs, " and ") + ", port " + port.ID
	switch {
	case port.HasLink:
		return text + ", link up"
	case port.IsDown:
		return text + ", link down"
	}
	return text
}
