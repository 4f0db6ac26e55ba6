package discover

import (
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/render/configs"
	"github.com/bareboot/bareboot/internal/site/sheet"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/util/suggest"
)

// Request names the sheet, and has the settings for the cells that it lacks.
type Request struct {
	// Sheet is the path of the file. Worksheet is needed only if a workbook has hosts on several.
	Sheet, Worksheet string
	Network
	RendezvousIP string
	NTPSources   []string
	// CAFile, Insecure and LegacyTLS are the TLS settings for the BMCs.
	CAFile              string
	Insecure, LegacyTLS bool
	// Force replaces what exists.
	Force bool
	// IsGiven, if set, tells an option that is given as zero from one that is left out.
	IsGiven func(option.Name) bool
}

// Network describes the network that all hosts are on.
type Network struct {
	// Gateway may have one address of each family, with a comma between them.
	Gateway string
	DNS     []string
	// PrefixLength is for addresses that have none.
	PrefixLength int
	VLAN, MTU    int
	// Bond is a bond's mode, or empty for none.
	Bond string
	// Ports has the ports to use, each by its id on the BMC or by its position in the BMC's list, from 1.
	Ports []string
}

// Defaults checks the request, and returns what it says about the hosts of a sheet.
func (r Request) Defaults(s *sheet.Sheet) (sheet.Defaults, error) {
	defaults := sheet.Defaults{PrefixLength: r.PrefixLength, VLAN: r.VLAN, MTU: r.MTU, Bond: r.Bond, NTPSources: r.NTPSources}
	var err error
	if defaults.Gateways, err = ParseAddresses(option.Gateway, strings.Split(r.Gateway, ",")...); err != nil {
		return defaults, err
	}
	if defaults.DNS, err = ParseAddresses(option.DNS, r.DNS...); err != nil {
		return defaults, err
	}
	rendezvous, err := ParseAddresses(option.RendezvousIP, r.RendezvousIP)
	if err != nil {
		return defaults, err
	}
	if len(rendezvous) > 0 {
		defaults.RendezvousIP = rendezvous[0]
	}
	if g := defaults.Gateways; len(g) > 2 || len(g) == 2 && g[0].Is4() == g[1].Is4() {
		return defaults, hint.Errorf("%s has two addresses in one IP family", option.Gateway).WithHint("keep one, or use a gateway column")
	}
	return defaults, r.check(s.Has(sheet.Bond))
}

func (r Request) check(hasBondColumn bool) error {
	switch {
	case r.VLAN < 0 || r.VLAN > sheet.MaxVLAN:
		return hint.Errorf("%s: invalid VLAN id %d", option.VLAN, r.VLAN).WithHint("use 1 to %d", sheet.MaxVLAN)
	case r.MTU != 0 && (r.MTU < sheet.MinMTU || r.MTU > sheet.MaxMTU):
		return hint.Errorf("%s: invalid MTU %d", option.MTU, r.MTU).WithHint("use %d to %d", sheet.MinMTU, sheet.MaxMTU)
	case r.PrefixLength < 0 || r.PrefixLength > 128:
		return hint.Errorf("%s: invalid prefix length %d", option.PrefixLength, r.PrefixLength).WithHint("use 24 for 255.255.255.0")
	case r.Bond != "" && !slices.Contains(sheet.BondModes, r.Bond):
		return hint.Errorf("%s: invalid bond mode %q", option.Bond, r.Bond).WithHint("%s", suggest.Remedy(r.Bond, sheet.BondModes))
	case r.Bond == "" && !hasBondColumn && len(r.Ports) > 1:
		return hint.Errorf("%s names several ports, which need a bond", option.Ports).WithHint("use %s with its mode", option.Bond)
	case r.Insecure && r.CAFile != "":
		return hint.Errorf("%s and %s contradict each other", option.Insecure, option.CAFile).WithHint("use only one")
	}
	return nil
}

// ParseAddresses reads the IP addresses of an option, and skips empty texts.
func ParseAddresses(name option.Name, texts ...string) (addresses []netip.Addr, err error) {
	for _, text := range texts {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		address, err := netip.ParseAddr(text)
		if err != nil {
			return nil, hint.Errorf("%s: invalid IP address %q", name, text).WithHint("write it as in 192.0.2.1")
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}

// Trust has the CA's absolute path, since bmc.yaml is read from another directory.
func (r Request) Trust() (trust configs.Trust, err error) {
	trust = configs.Trust{Insecure: r.Insecure, LegacyTLS: r.LegacyTLS}
	if r.CAFile != "" {
		trust.CAFile, err = filepath.Abs(r.CAFile)
	}
	return trust, err
}
