package config

import (
	"cmp"
	"net/netip"
	"path"
	"slices"
	"strings"

	"go4.org/netipx"

	"github.com/bareboot/bareboot/internal/format/macaddr"
	"github.com/bareboot/bareboot/internal/format/pullsecret"
)

const (
	provisioningManaged   = "Managed"
	provisioningUnmanaged = "Unmanaged"
	provisioningDisabled  = "Disabled"
)

func (ic *InstallConfig) setDefaults() {
	ic.PullSecret = Secret(pullsecret.Normalize(string(ic.PullSecret)))
	ic.SSHKey = strings.Trim(ic.SSHKey, "|\n\t ")
	ic.AdditionalTrustBundlePolicy = cmp.Or(ic.AdditionalTrustBundlePolicy, "Proxyonly")
	ic.Publish = cmp.Or(ic.Publish, "External")
	ic.Networking = cmp.Or(ic.Networking, &Networking{})
	ic.Networking.setDefaults()
	ic.normalize()
	ic.setPoolDefaults()
	switch p := ic.Platform; {
	case p.BareMetal != nil:
		p.BareMetal.setDefaults(ic.Networking.machinePrefixes())
	case p.VSphere != nil:
		for i := range p.VSphere.FailureDomains {
			if t := &p.VSphere.FailureDomains[i].Topology; t.ResourcePool == "" && t.ComputeCluster != "" {
				t.ResourcePool = path.Join(t.ComputeCluster, "Resources")
			}
		}
	case p.External != nil && p.External.PlatformName == "":
		// The client takes an external platform without a name for platform none.
		ic.Platform.External = &External{PlatformName: "Unknown", CloudControllerManager: p.External.CloudControllerManager}
	case p.Nutanix != nil:
		ic.CredentialsMode = cmp.Or(ic.CredentialsMode, "Manual")
		p.Nutanix.DNSRecordsType = cmp.Or(p.Nutanix.DNSRecordsType, "Internal")
		for _, vips := range [][]string{p.Nutanix.APIVIPs, p.Nutanix.IngressVIPs} {
			if len(vips) == 2 && strings.Contains(vips[0], ":") && !strings.Contains(vips[1], ":") {
				slices.Reverse(vips)
			}
		}
	}
}

func (n *Networking) setDefaults() {
	n.NetworkType = cmp.Or(n.NetworkType, OVNKubernetes)
	for _, known := range []string{OVNKubernetes, OpenShiftSDN} {
		if strings.EqualFold(n.NetworkType, known) {
			n.NetworkType = known
		}
	}
	if len(n.MachineNetwork) == 0 {
		n.MachineNetwork = []MachineNetwork{{CIDR: "10.0.0.0/16"}}
	}
	if len(n.ServiceNetwork) == 0 {
		n.ServiceNetwork = []string{"172.30.0.0/16"}
	}
	if len(n.ClusterNetwork) == 0 {
		n.ClusterNetwork = []ClusterNetwork{{CIDR: "10.128.0.0/14", HostPrefix: 23}}
	}
}

// machinePrefixes returns the machine networks that parse.
func (n *Networking) machinePrefixes() []netip.Prefix {
	var prefixes []netip.Prefix
	for _, network := range n.MachineNetwork {
		if prefix, err := netip.ParsePrefix(network.CIDR); err == nil {
			prefixes = append(prefixes, prefix.Masked())
		}
	}
	return prefixes
}

func (ic *InstallConfig) setPoolDefaults() {
	ic.ControlPlane = cmp.Or(ic.ControlPlane, &MachinePool{})
	ic.ControlPlane.Name = RoleMaster
	ic.ControlPlane.setDefaults(3, "amd64")
	if ic.Arbiter != nil {
		ic.Arbiter.Name = RoleArbiter
		ic.Arbiter.setDefaults(0, ic.ControlPlane.Architecture)
	}
	if !slices.ContainsFunc(ic.Compute, func(pool MachinePool) bool { return pool.Name == RoleWorker }) {
		ic.Compute = append(ic.Compute, MachinePool{Name: RoleWorker})
	}
	for i := range ic.Compute {
		ic.Compute[i].setDefaults(3, ic.ControlPlane.Architecture)
	}
}

func (p *MachinePool) setDefaults(replicas int64, architecture string) {
	p.Replicas = cmp.Or(p.Replicas, &replicas)
	p.Hyperthreading = cmp.Or(p.Hyperthreading, "Enabled")
	p.Architecture = cmp.Or(p.Architecture, architecture)
	if p.Fencing != nil {
		for i := range p.Fencing.Credentials {
			credential := &p.Fencing.Credentials[i]
			credential.MACAddress = macaddr.Normalize(credential.MACAddress)
		}
	}
}

func (p *BareMetal) setDefaults(machineNetworks []netip.Prefix) {
	p.ProvisioningNetwork = cmp.Or(p.ProvisioningNetwork, provisioningManaged)
	if p.ProvisioningNetwork == provisioningDisabled {
		address, _ := netip.ParseAddr(p.ClusterProvisioningIP)
		if network, ok := networkContaining(machineNetworks, address); ok {
			p.ProvisioningNetworkCIDR = cmp.Or(p.ProvisioningNetworkCIDR, network.String())
		}
		return
	}
	p.ProvisioningNetworkCIDR = cmp.Or(p.ProvisioningNetworkCIDR, "172.22.0.0/24")
	network, err := netip.ParsePrefix(p.ProvisioningNetworkCIDR)
	if err != nil {
		return
	}
	nth := func(n int) string {
		address := network.Masked().Addr()
		for range n {
			address = address.Next()
		}
		return address.String()
	}
	p.BootstrapProvisioningIP = cmp.Or(p.BootstrapProvisioningIP, nth(2))
	p.ClusterProvisioningIP = cmp.Or(p.ClusterProvisioningIP, nth(3))
	if p.ProvisioningNetwork == provisioningManaged {
		p.ProvisioningDHCPRange = cmp.Or(p.ProvisioningDHCPRange, nth(10)+","+netipx.PrefixLastIP(network).Prev().String())
	}
}

// networkContaining returns the first network that has the address.
func networkContaining(networks []netip.Prefix, address netip.Addr) (netip.Prefix, bool) {
	for _, network := range networks {
		if network.Contains(address) {
			return network, true
		}
	}
	return netip.Prefix{}, false
}
