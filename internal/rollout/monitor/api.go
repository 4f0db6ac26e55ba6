package monitor

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// maxAPIAddresses covers five control-plane hosts with two addresses each.
const maxAPIAddresses = 10

// apiAddresses returns where the API is, for a machine whose DNS lacks its name: at the VIPs, or else on the control plane.
func (m *Install) apiAddresses() []netip.Addr {
	install := m.State.Install
	if len(install.APIVIPs) > 0 {
		return install.APIVIPs
	}
	addresses := []netip.Addr{install.RendezvousIP}
	add := func(address netip.Addr) {
		if address.IsValid() && !address.IsLinkLocalUnicast() && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	for _, host := range install.Hosts {
		if host.Role == config.RoleMaster && len(host.Addresses) > 0 {
			add(host.Addresses[0])
		}
	}
	// Only the service knows the addresses from DHCP, and the roles that it chose.
	for _, host := range m.last.Hosts {
		for _, text := range host.Addresses {
			if address, _ := netip.ParseAddr(text); host.Role == config.RoleMaster {
				add(address)
			}
		}
	}
	return addresses[:min(len(addresses), maxAPIAddresses)]
}

// apiNameProblems tells of a name that bareboot does without, and the user's own tools do not.
func (m *Install) apiNameProblems() []status.Problem {
	name, address := m.Kube.Fallback()
	if !address.IsValid() {
		return nil
	}
	return []status.Problem{{
		ID:      "api-name",
		Message: fmt.Sprintf("This machine's DNS does not resolve %s, so bareboot follows the API at %s", name, address),
		Remedy:  fmt.Sprintf("your own `oc` will need the name: add `%s %s` to this machine's hosts file", address, name),
	}}
}

func (m *Install) kubeProblem(err error) (status.Problem, netcause.Kind) {
	if err == nil {
		return status.Problem{}, netcause.Other
	}
	kind, cause := kube.Cause(err)
	problem := status.Problem{ID: kubeUnreachable, Message: fmt.Sprintf("Cannot read Kubernetes at %s: %s", m.Kube.Server, cause)}
	switch kind {
	case netcause.DNS:
		problem.Remedy = "add that name to this machine's DNS or hosts file, or the end of the install cannot be followed from here"
	case netcause.TLS:
		problem.Remedy = "check that the name leads to this cluster, and that its hosts booted this directory's image"
	}
	return problem, kind
}
