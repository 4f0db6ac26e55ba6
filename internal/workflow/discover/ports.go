package discover

import (
	"slices"
	"strconv"
	"strings"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
)

// chooseMACs returns the MACs that the host uses: the sheet's, or those of the requested ports, or else a guess.
func (d *discovery) chooseMACs(r inventoriedRow) (macs []string, err error) {
	wanted := 1
	if d.Bond != "" {
		wanted = 2
	}
	switch {
	case len(r.macs) > 0:
		macs = r.macs
	case len(d.Ports) > 0:
		macs, err = d.requestedMACs(r)
		if err != nil {
			return nil, err
		}
	default:
		macs = guessMACs(r.ports, wanted)
		// With plain DHCP any port serves to recognize the host.
		if len(macs) < len(r.ports) && d.needsNetworkConfig(r) {
			d.askToConfirm("%s: the port is a guess; confirm that %s is cabled, or use %s",
				r.hostname, strings.Join(macs, " and "), option.Ports)
		}
	}
	if len(macs) < wanted {
		d.askToConfirm("%s: its bond has one port; add the other port's MAC", r.hostname)
	}
	return macs, nil
}

func (d *discovery) requestedMACs(r inventoriedRow) (macs []string, err error) {
	for _, name := range d.Ports {
		port, ok := findPort(r.ports, name)
		if !ok {
			return nil, hint.Errorf("%s: %s has no port %q", option.Ports, r.hostname, name).
				WithHint("choose from %s", describePorts(r.ports...))
		}
		if slices.Contains(macs, port.MACs[0]) {
			return nil, hint.Errorf("%s: port %q of %s is named twice", option.Ports, name, r.hostname).
				WithHint("choose from %s", describePorts(r.ports...))
		}
		macs = append(macs, port.MACs[0])
	}
	return macs, nil
}

// findPort finds a port by its id, or else by its position, from 1.
func findPort(ports []redfish.Port, name string) (redfish.Port, bool) {
	for _, port := range ports {
		if strings.EqualFold(port.ID, name) {
			return port, true
		}
	}
	position, err := strconv.Atoi(name)
	if err != nil || position < 1 || position > len(ports) {
		return redfish.Port{}, false
	}
	return ports[position-1], true
}

// guessMACs returns those of the first ports, and prefers ports that have a link.
func guessMACs(ports []redfish.Port, count int) (macs []string) {
	linked := slices.DeleteFunc(slices.Clone(ports), func(port redfish.Port) bool { return !port.HasLink })
	for _, port := range slices.Concat(linked, ports) {
		if len(macs) < count && !slices.Contains(macs, port.MACs[0]) {
			macs = append(macs, port.MACs[0])
		}
	}
	return macs
}

func describePorts(ports ...redfish.Port) string {
	var parts []string
	for _, port := range ports {
		part := port.ID + " " + port.MACs[0]
		if port.HasLink {
			part += " (link up)"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}
