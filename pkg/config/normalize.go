package config

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/ztp"
)

// The service refuses some harmless spellings, and compares addresses as text. These
// functions give it the form that it expects. They leave invalid text for validation to
// report, and replace a slice rather than change it, since a caller's value may share it.

func (ic *InstallConfig) normalize() {
	ic.BaseDomain = normalizeDomain(ic.BaseDomain)
	ic.SSHKey = normalizeSSHKeys(ic.SSHKey)
	if ic.Proxy != nil {
		ic.Proxy = new(*ic.Proxy)
		normalizeProxy((*ztp.Proxy)(ic.Proxy))
	}

	n := ic.Networking
	n.ServiceNetwork = mapped(n.ServiceNetwork, normalizeCIDR)
	n.MachineNetwork = mapped(n.MachineNetwork, func(entry MachineNetwork) MachineNetwork {
		return MachineNetwork{CIDR: normalizeCIDR(entry.CIDR)}
	})
	n.ClusterNetwork = mapped(n.ClusterNetwork, func(entry ClusterNetwork) ClusterNetwork {
		entry.CIDR = normalizeCIDR(entry.CIDR)
		return entry
	})

	switch p := ic.Platform; {
	case p.BareMetal != nil:
		normalizeVIPs(&p.BareMetal.APIVIPs, &p.BareMetal.IngressVIPs)
		p.BareMetal.ProvisioningNetworkCIDR = normalizeCIDR(p.BareMetal.ProvisioningNetworkCIDR)
	case p.VSphere != nil:
		normalizeVIPs(&p.VSphere.APIVIPs, &p.VSphere.IngressVIPs)
	case p.Nutanix != nil:
		normalizeVIPs(&p.Nutanix.APIVIPs, &p.Nutanix.IngressVIPs)
	}
}

// normalizeManifests does the same for the user's manifests.
func normalizeManifests(set *ztp.Set) {
	deployment, install, env := &set.ClusterDeployment.Spec, &set.AgentClusterInstall.Spec, &set.InfraEnv.Spec
	deployment.BaseDomain = normalizeDomain(deployment.BaseDomain)

	install.SSHPublicKey = normalizeSSHKeys(install.SSHPublicKey)
	normalizeProxy(&install.Proxy)
	install.APIVIP = normalizeAddress(install.APIVIP)
	install.IngressVIP = normalizeAddress(install.IngressVIP)
	normalizeVIPs(&install.APIVIPs, &install.IngressVIPs)
	n := &install.Networking
	n.ServiceNetwork = mapped(n.ServiceNetwork, normalizeCIDR)
	for i, entry := range n.MachineNetwork {
		n.MachineNetwork[i].CIDR = normalizeCIDR(entry.CIDR)
	}
	for i, entry := range n.ClusterNetwork {
		n.ClusterNetwork[i].CIDR = normalizeCIDR(entry.CIDR)
	}

	env.SSHAuthorizedKey = normalizeSSHKeys(env.SSHAuthorizedKey)
	normalizeProxy(&env.Proxy)
	env.AdditionalNTPSources = mapped(env.AdditionalNTPSources, normalizeHost)
}

func mapped[T any](values []T, change func(T) T) []T {
	values = slices.Clone(values)
	for i, value := range values {
		values[i] = change(value)
	}
	return values
}

func distinct(values []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool {
		isRepeat := seen[value]
		seen[value] = true
		return isRepeat
	})
}

func normalizeVIPs(api, ingress *[]string) {
	*api = mapped(*api, normalizeAddress)
	*ingress = mapped(*ingress, normalizeAddress)
}

func normalizeAddress(text string) string {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.String()
	}
	return text
}

func normalizeCIDR(text string) string {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return prefix.String()
	}
	return text
}

func normalizeDomain(text string) string {
	if name := strings.TrimSuffix(text, "."); isDNSName(name) {
		return name
	}
	return text
}

// normalizeHost is for a name or an address.
func normalizeHost(text string) string {
	if !isHostOrIP(text) {
		return text
	}
	return normalizeDomain(normalizeAddress(strings.ToLower(text)))
}

func normalizeProxy(proxy *ztp.Proxy) {
	for _, text := range []*string{&proxy.HTTPProxy, &proxy.HTTPSProxy} {
		*text = strings.TrimSpace(*text)
		if scheme, rest, ok := strings.Cut(*text, "://"); ok && strings.HasPrefix(strings.ToLower(scheme), "http") {
			*text = strings.ToLower(scheme) + "://" + rest
		}
	}
	entries := mapped(strings.Split(proxy.NoProxy, ","), strings.TrimSpace)
	proxy.NoProxy = strings.Join(distinct(slices.DeleteFunc(entries, func(entry string) bool { return entry == "" })), ",")
}

// normalizeSSHKeys leaves one key a line, with single spaces, and no empty line or comment.
func normalizeSSHKeys(text string) string {
	var keys []string
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 0 && !strings.HasPrefix(fields[0], "#") {
			keys = append(keys, strings.Join(fields, " "))
		}
	}
	return strings.Join(keys, "\n")
}
