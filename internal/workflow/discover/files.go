package discover

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/pkg/config"
)

func (d *discovery) agentConfig() (mapping, error) {
	document := mapping{{"apiVersion", "v1beta1"}, {"kind", "AgentConfig"}}
	if d.cluster.Name != "" {
		document.add("metadata", mapping{{"name", d.cluster.Name}})
	}
	if address := cmp.Or(d.RendezvousIP, d.defaultRendezvousIP()); address != "" {
		document.add("rendezvousIP", address)
	} else {
		d.askToConfirm("there is no rendezvousIP; set it to the address that DHCP reserves for one control-plane host")
	}
	if len(d.NTPSources) > 0 {
		document.add("additionalNTPSources", d.NTPSources)
	}
	var hosts []mapping
	for _, r := range d.rows {
		host, err := d.hostEntry(r)
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, host)
	}
	document.add("hosts", hosts)
	return document, nil
}

// defaultRendezvousIP returns the first static address of a master, or else of a host without a role.
func (d *discovery) defaultRendezvousIP() string {
	for _, role := range []string{config.RoleMaster, ""} {
		for _, r := range d.rows {
			if r.role == role && r.address.IsValid() {
				return r.address.String()
			}
		}
	}
	return ""
}

func (d *discovery) hostEntry(r inventoriedRow) (mapping, error) {
	host := mapping{{"hostname", r.hostname}}
	if r.role != "" {
		host.add("role", r.role)
	}
	host = append(host, d.rootDeviceHints(r)...)

	macs, err := d.chooseMACs(r)
	if err != nil {
		return nil, err
	}
	var interfaces []mapping
	for i, mac := range macs {
		interfaces = append(interfaces, mapping{{"name", nicName(i)}, {"macAddress", quoted(mac)}})
	}
	var comments []string
	for _, port := range r.ports {
		if !slices.Contains(macs, port.MACs[0]) {
			comments = append(comments, "Not used: port "+describePorts(port))
		}
	}
	host.add("interfaces", commented{interfaces, comments})
	if d.needsNetworkConfig(r) {
		host.add("networkConfig", d.networkConfig(r, macs))
	}
	return host, nil
}

// compareDisks puts first the smallest disk that is large enough, and prefers one that does not spin.
func compareDisks(a, b redfish.Disk) int {
	const minBytes = 100e9
	rank := func(disk redfish.Disk) int {
		switch {
		case disk.Bytes < minBytes:
			return 2
		case disk.IsSpinning:
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Bytes, b.Bytes))
}

// rootDeviceHints proposes the best disk that has an id, and lists the others in comments. It returns nil if there is none.
func (d *discovery) rootDeviceHints(r inventoriedRow) mapping {
	var hints mapping
	var chosen string
	var others []string
	for _, disk := range slices.SortedStableFunc(slices.Values(r.disks), compareDisks) {
		id := entry{"serialNumber", quoted(disk.Serial)}
		if disk.Serial == "" {
			id = entry{"wwn", quoted(disk.WWN)}
		}
		description := fmt.Sprintf("%s, %d GB", disk.Description, disk.Bytes/1e9)
		switch {
		case disk.Serial == "" && disk.WWN == "":
			others = append(others, "Without an id: "+description)
		case hints == nil:
			hints = mapping{id}
			chosen = description
		default:
			others = append(others, fmt.Sprintf("Or %s: %q (%s)", id.key, id.value, description))
		}
	}
	if hints == nil {
		if r.bmcErr == nil {
			d.askToConfirm("%s: no disk is known, so the installer chooses the one to erase; "+
				"add rootDeviceHints if the host has several", r.hostname)
		}
		return nil
	}
	if len(others) > 0 {
		d.askToConfirm("%s: the disk is a guess among %d; confirm that %s %s may be erased (%s)",
			r.hostname, len(r.disks), hints[0].key, hints[0].value, chosen)
	}
	comments := append([]string{"Unconfirmed until the host's agent reports this disk, which is erased.", "Chosen: " + chosen}, others...)
	return mapping{{"rootDeviceHints", commented{hints, comments}}}
}

func (d *discovery) bmcConfig() mapping {
	var document, defaults mapping
	if d.Insecure {
		defaults.add("disableCertificateVerification", true)
	}
	if d.CAFile != "" {
		defaults.add("caFile", d.CAFile)
	}
	if d.LegacyTLS {
		defaults.add("legacyTLS", true)
	}
	if defaults != nil {
		document.add("defaults", defaults)
	}
	var hosts []mapping
	for _, r := range d.rows {
		if r.bmc != "" {
			hosts = append(hosts, mapping{
				{"hostname", r.hostname}, {"address", r.bmc}, {"username", quoted(r.username)}, {"password", quoted(r.password)},
			})
		}
	}
	document.add("hosts", commented{hosts, []string{"Keep this file out of git, or use passwordEnv or passwordFile."}})
	return document
}
