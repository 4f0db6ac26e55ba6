package discover

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/pkg/config"
)

func (d *discovery) agentConfig() ([]byte, error) {
	document := mapping{{"apiVersion", "v1beta1"}, {"kind", "AgentConfig"}}
	if d.install != nil && d.install.Metadata.Name != "" {
		document = append(document, entry{"metadata", mapping{{"name", d.install.Metadata.Name}}})
	}
	if address := d.rendezvous(); address != "" {
		document = append(document, entry{"rendezvousIP", address})
	} else {
		d.ask("there is no rendezvousIP; set it to the address that DHCP reserves for one control-plane host")
	}
	if len(d.NTPSources) > 0 {
		document = append(document, entry{"additionalNTPSources", d.NTPSources})
	}
	var hosts []mapping
	for _, h := range d.hosts {
		described, err := d.describe(h)
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, described)
	}
	return encode(append(document, entry{"hosts", hosts}))
}

func (d *discovery) rendezvous() string {
	for _, role := range []string{config.RoleMaster, ""} {
		if i := slices.IndexFunc(d.hosts, func(h *host) bool { return h.role == role && h.address.IsValid() }); i >= 0 {
			return cmp.Or(d.RendezvousIP, d.hosts[i].address.String())
		}
	}
	return d.RendezvousIP
}

func (d *discovery) describe(h *host) (mapping, error) {
	described := mapping{{"hostname", h.hostname}}
	if h.role != "" {
		described = append(described, entry{"role", h.role})
	}
	described = append(described, d.diskHints(h)...)
	macs, others, err := d.choosePorts(h)
	if err != nil {
		return nil, err
	}
	var cards []mapping
	for i, mac := range macs {
		cards = append(cards, mapping{{"name", portName(i)}, {"macAddress", quoted(mac)}})
	}
	var notes []string
	for _, port := range others {
		notes = append(notes, "Not used: port "+describePorts([]redfish.Port{port}))
	}
	described = append(described, entry{"interfaces", commented{cards, notes}})
	if d.hasOwnNetwork(h) {
		described = append(described, entry{"networkConfig", d.networkConfig(h, macs)})
	}
	return described, nil
}

// diskHints proposes the smallest disk that is large enough, and prefers one that does not spin.
func (d *discovery) diskHints(h *host) mapping {
	const leastBytes = 100e9
	rank := func(disk redfish.Disk) int {
		return slices.Index([]bool{disk.Bytes >= leastBytes && !disk.IsSpinning, disk.Bytes >= leastBytes, true}, true)
	}
	disks := slices.SortedStableFunc(slices.Values(h.disks), func(a, b redfish.Disk) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Bytes, b.Bytes)) })
	var hints mapping
	notes := []string{"Unconfirmed until the host's agent reports this disk, which is erased."}
	for _, disk := range disks {
		hint := mapping{{"serialNumber", quoted(disk.Serial)}}
		if disk.Serial == "" {
			hint = mapping{{"wwn", quoted(disk.WWN)}}
		}
		about := fmt.Sprintf("%s, %d GB", disk.Description, disk.Bytes/1e9)
		switch {
		case disk.Serial+disk.WWN == "":
			notes = append(notes, "Without an id: "+about)
		case hints == nil:
			hints, notes = hint, slices.Insert(notes, 1, "Chosen: "+about)
		default:
			notes = append(notes, fmt.Sprintf("Or %s: %q (%s)", hint[0].key, hint[0].value, about))
		}
	}
	if hints == nil {
		if h.err == nil {
			d.ask("%s: no disk is known, so the installer chooses the one to erase; add rootDeviceHints if the host has several", h.hostname)
		}
		return nil
	}
	if len(disks) > 1 {
		d.ask("%s: the disk is a guess among %d; confirm that %s %s may be erased (%s)", h.hostname, len(disks), hints[0].key, hints[0].value, strings.TrimPrefix(notes[1], "Chosen: "))
	}
	return mapping{{"rootDeviceHints", commented{hints, notes}}}
}

func (d *discovery) bmcConfig() ([]byte, error) {
	var document, defaults mapping
	if d.Insecure {
		defaults = mapping{{"disableCertificateVerification", true}}
	} else if d.CAFile != "" {
		defaults = mapping{{"caFile", d.CAFile}}
	}
	if d.LegacyTLS {
		defaults = append(defaults, entry{"legacyTLS", true})
	}
	if defaults != nil {
		document = mapping{{"defaults", defaults}}
	}
	var hosts []mapping
	for _, h := range d.hosts {
		if h.bmc != "" {
			hosts = append(hosts, mapping{{"hostname", h.hostname}, {"address", h.bmc}, {"username", quoted(h.username)}, {"password", quoted(h.password)}})
		}
	}
	return encode(append(document, entry{"hosts", commented{hosts, []string{"Keep this file out of git, or use passwordEnv or passwordFile."}}}))
}
