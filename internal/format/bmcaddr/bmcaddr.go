// Package bmcaddr reads the address of a BMC, as Metal3 and as people write it.
package bmcaddr

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/util/hint"
)

// ErrNotRedfish is wrapped by the error for a driver that has no virtual media.
var ErrNotRedfish = errors.New("booting from an ISO needs Redfish")

var errNoHost = errors.New("it has no valid host and port")

var (
	drivers = []string{
		"redfish", "redfish-virtualmedia", "redfish-uefihttp", "idrac-virtualmedia", "idrac-redfish", "ilo5-virtualmedia", "ilo5-redfish",
	}
	otherDrivers = []string{"ipmi", "libvirt", "idrac", "ibmc", "ilo4", "ilo4-virtualmedia", "ilo5", "irmc"}
)

// Address is a Redfish service, and perhaps one of its systems.
type Address struct {
	// Origin is scheme://host:port.
	Origin string
	// System is a path, or empty for the service's only system.
	System string
}

// String returns the URL.
func (a Address) String() string { return a.Origin + a.System }

// Parse takes driver[+http]://host[:port][/system], a plain URL, or a bare host. Its errors do not quote the text.
func Parse(text string) (Address, error) {
	scheme, rest := split(strings.TrimSpace(text))
	driver, transport, _ := strings.Cut(scheme, "+")
	switch {
	case scheme == "http" || scheme == "https":
		transport = scheme
	case slices.Contains(otherDrivers, driver):
		return Address{}, fmt.Errorf("%s cannot attach media, and %w", driver, ErrNotRedfish)
	case !slices.Contains(drivers, driver) || !slices.Contains([]string{"", "http", "https"}, transport):
		return Address{}, errors.New("its scheme is not a Redfish scheme")
	}
	parsed, err := url.Parse(cmp.Or(transport, "https") + "://" + rest)
	switch {
	case strings.Contains(rest, "@"): // a / in the password would hide the credentials from the parser
		return Address{}, hint.New("it contains credentials", "put them in username and password")
	case err != nil || parsed.Hostname() == "":
		return Address{}, errNoHost
	}
	// The zone of a link-local address is escaped in a URL, and not every zone can be.
	origin := parsed.Scheme + "://" + strings.ReplaceAll(strings.ToLower(parsed.Host), "%", "%25")
	if _, err := url.Parse(origin); err != nil {
		return Address{}, errNoHost
	}
	system := strings.TrimRight(parsed.EscapedPath(), "/")
	if slices.Contains([]string{"/redfish", "/redfish/v1", "/redfish/v1/Systems"}, system) {
		system = ""
	}
	return Address{origin, system}, nil
}

func split(text string) (scheme, rest string) {
	if address, err := netip.ParseAddr(text); err == nil && address.Is6() {
		return "https", "[" + text + "]"
	}
	scheme, rest, hasColon := strings.Cut(text, ":")
	scheme = strings.ToLower(scheme)
	driver, _, _ := strings.Cut(scheme, "+")
	isPort := strings.Trim(strings.Split(rest, "/")[0], "0123456789") == ""
	if strings.HasPrefix(rest, "//") || hasColon && !isPort && slices.Contains(slices.Concat(drivers, otherDrivers), driver) {
		return scheme, strings.TrimPrefix(rest, "//")
	}
	return "https", text
}

// ForVirtualMedia returns the address with one of Metal3's virtual-media drivers: the one
// that was written, or its vendor's. Ironic's generic driver refuses most iDRACs.
func (a Address) ForVirtualMedia(written string, isIDRAC bool) string {
	scheme, _ := split(strings.TrimSpace(written))
	driver, _, _ := strings.Cut(scheme, "+")
	switch {
	case strings.HasSuffix(driver, "-virtualmedia"):
	case isIDRAC || driver == "idrac-redfish":
		driver = "idrac-virtualmedia"
	case driver == "ilo5-redfish":
		driver = "ilo5-virtualmedia"
	default:
		driver = "redfish-virtualmedia"
	}
	return strings.Replace(driver+"+"+a.String(), "+https:", ":", 1)
}

// Host returns the name or IP address.
func (a Address) Host() string {
	parsed, _ := url.Parse(a.Origin) // Parse made it
	return parsed.Hostname()
}
