package discover

import (
	"slices"
	"strconv"
	"strings"

	"github.com/bareboot/bareboot/internal/render/configs"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
)

// choosePorts gives a host its MACs: the sheet's, or those of the requested ports, or else a guess.
func (s *Survey) choosePorts(host *configs.Host, label string, ports []assetdir.Port) (err error) {
	wanted := 1
	if host.Bond != "" {
		wanted = 2
	}
	switch {
	case len(host.MACs) > 0:
	case len(s.ports) > 0:
		if host.MACs, err = s.requestedMACs(label, ports); err != nil {
			return err
		}
		if host.Bond == "" {
			host.MACs = host.MACs[:1]
		}
	default:
		host.MACs = guessMACs(ports, wanted)
		// With plain DHCP any port serves to recognize the host.
		if len(host.MACs) < len(ports) && !host.IsPlainDHCP() {
			s.AskToConfirm("%s: the port is a guess; confirm that %s is cabled, or use %s",
				label, strings.Join(host.MACs, " and "), option.Ports)
		}
	}
	if len(host.MACs) < wanted {
		s.AskToConfirm("%s: its bond has one port; add the other port's MAC", label)
	}
	for _, port := range ports {
		if !slices.Contains(host.MACs, port.MAC) {
			host.PortNotes = append(host.PortNotes, "Not used: port "+describePorts(port))
		}
	}
	return nil
}

func (s *Survey) requestedMACs(label string, ports []assetdir.Port) (macs []string, err error) {
	for _, name := range s.ports {
		port, ok := findPort(ports, name)
		if !ok {
			return nil, hint.Errorf("%s: %s has no port %q", option.Ports, label, name).WithHint("choose from %s", describePorts(ports...))
		}
		if slices.Contains(macs, port.MAC) {
			return nil, hint.Errorf("%s: port %q of %s is named twice", option.Ports, name, label).
				WithHint("choose from %s", describePorts(ports...))
		}
		macs = append(macs, port.MAC)
	}
	return macs, nil
}

// findPort finds a port by its id, or else by its position, from 1.
func findPort(ports []assetdir.Port, name string) (assetdir.Port, bool) {
	for _, port := range ports {
		if strings.EqualFold(port.ID, name) {
			return port, true
		}
	}
	position, err := strconv.Atoi(name)
	if err != nil || position < 1 || position > len(ports) {
		return assetdir.Port{}, false
	}
	return ports[position-1], true
}

// guessMACs returns those of the first ports, and prefers ports that have a link.
func guessMACs(ports []assetdir.Port, count int) (macs []string) {
	linked := slices.DeleteFunc(slices.Clone(ports), func(port assetdir.Port) bool { return !port.HasLink })
	for _, port := range slices.Concat(linked, ports) {
		if len(macs) < count && !slices.Contains(macs, port.MAC) {
			macs = append(macs, port.MAC)
		}
	}
	return macs
}

func describePorts(ports ...assetdir.Port) string {
	var parts []string
	for _, port := range ports {
		part := port.ID + " " + port.MAC
		if port.HasLink {
			part += " (link up)"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}
