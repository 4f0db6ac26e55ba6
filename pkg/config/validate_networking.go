package config

import (
	"bytes"
	"fmt"
	"math"
	"net/netip"
	"slices"
)

const (
	machineKind = "machine network"
	serviceKind = "service network"
	clusterKind = "cluster network"
	joinKind    = "join subnet"
)

// network is one CIDR of the networking block. Its prefix is zero if it does not parse.
type network struct {
	kind, text string
	at         field
	prefix     netip.Prefix
}

func (n *Networking) networks() []network {
	var all []network
	add := func(kind, text string, at field) {
		prefix, _ := netip.ParsePrefix(text)
		all = append(all, network{kind, text, at, prefix})
	}
	for i, entry := range n.MachineNetwork {
		add(machineKind, entry.CIDR, inInstall("networking.machineNetwork").index(i).key("cidr"))
	}
	for i, cidr := range n.ServiceNetwork {
		add(serviceKind, cidr, inInstall("networking.serviceNetwork").index(i))
	}
	for i, entry := range n.ClusterNetwork {
		add(clusterKind, entry.CIDR, inInstall("networking.clusterNetwork").index(i).key("cidr"))
	}
	if ovn := n.OVNKubernetesConfig; ovn != nil && ovn.IPv4 != nil && ovn.IPv4.InternalJoinSubnet != "" {
		add(joinKind, ovn.IPv4.InternalJoinSubnet, inInstall("networking.ovnKubernetesConfig.ipv4.internalJoinSubnet"))
	}
	return all
}

// ovnSubnets are used inside OVNKubernetes. The join subnet counts even when
// the config moves it, because that setting cannot reach the cluster.
var ovnSubnets = []struct{ name, cidr string }{
	{"join", "100.64.0.0/16"}, {"join", "fd98::/64"}, {"transit", "100.88.0.0/16"}, {"transit", "fd97::/64"},
	{"masquerade", "169.254.0.0/17"}, {"masquerade", "fd69::/112"},
}

var podmanNetwork = netip.MustParsePrefix("10.88.0.0/16")

const (
	maxNetworks = 256
	// maxServiceHostBits is the limit of kube-apiserver: /12 for IPv4, and /108 for IPv6.
	maxServiceHostBits = 20
)

func (c *checker) checkNetworking() {
	n, at := c.Install.Networking, inInstall("networking")
	c.checkNetworkType(n.NetworkType, at.key("networkType"))
	if n.ClusterNetworkMTU != 0 {
		c.fail(idValue, at.key("clusterNetworkMTU"), fmt.Sprintf("%d is set, which only AWS allows", n.ClusterNetworkMTU),
			"remove it: the cluster takes the MTU of the hosts' interfaces")
	}
	all := n.networks()
	if len(all) > maxNetworks {
		c.fail(idLimit, at, fmt.Sprintf("there are %d networks", len(all)), fmt.Sprintf("list at most %d", maxNetworks))
		return
	}
	var valid []network
	for _, entry := range all {
		if _, ok := c.network(entry.at, entry.text); ok {
			c.checkOverlaps(entry, valid)
			valid = append(valid, entry)
		}
	}
	before := len(c.found)
	c.checkHostPrefixes()
	if len(c.found) == before {
		c.checkClusterNetworkSizes()
	}
	if len(valid) == len(all) {
		c.checkStack(valid)
	}
	for _, entry := range valid {
		limit := entry.prefix.Addr().BitLen() - maxServiceHostBits
		if entry.kind == serviceKind && entry.prefix.Bits() < limit {
			c.fail(idValue, entry.at, fmt.Sprintf("%q is too large for a service network", entry.text),
				fmt.Sprintf("use /%d or longer", limit))
		}
		if entry.kind == joinKind {
			c.checkJoinSubnet(entry)
		}
	}
}

var knownThirdPartyNetworks = []string{"Calico", "Cilium", "CiscoACI", "None"}

func (c *checker) checkNetworkType(name string, at field) {
	switch {
	case name == "Kuryr" || name == OpenShiftSDN && !c.release.HasOpenShiftSDN():
		c.fail(idNetworkType, at, fmt.Sprintf("%q cannot be installed any more (OpenShiftSDN ended with 4.14)", name), "use OVNKubernetes")
	case name != OVNKubernetes && c.Install.ControlPlane.Count() == 1 && (c.given == nil || name == OpenShiftSDN):
		c.fail(idNetworkType, at, fmt.Sprintf("a single node cannot use %q", name), "use OVNKubernetes")
	case name == OVNKubernetes || name == OpenShiftSDN:
	case len(c.ExtraManifests) == 0 && c.release.KnowsThirdPartyNetworks() && slices.Contains(knownThirdPartyNetworks, name):
		c.willFail(idThirdPartyNetwork, at, fmt.Sprintf("the service requires manifests for %q, and there are none", name),
			"put the plugin's in openshift/, or use OVNKubernetes")
	case !slices.ContainsFunc(c.ExtraManifests, func(file File) bool {
		return bytes.Contains(bytes.ToLower(file.Data), bytes.ToLower([]byte(name)))
	}):
		c.mayFail(idThirdPartyNetwork, at,
			fmt.Sprintf("%q is not part of the release, and the cluster has no network without that plugin's manifests", name),
			"put them in openshift/, or use OVNKubernetes")
	}
}

func (c *checker) checkOverlaps(entry network, earlier []network) {
	for _, other := range earlier {
		if entry.prefix.Overlaps(other.prefix) {
			c.fail(idNetworkOverlap, entry.at, fmt.Sprintf("%q overlaps the %s %s", entry.text, other.kind, other.text), "move one of them")
		}
	}
	if entry.kind == joinKind {
		return
	}
	if entry.prefix.Overlaps(netip.MustParsePrefix("172.17.0.0/16")) {
		c.advise(idDockerOverlap, entry.at,
			fmt.Sprintf("%q overlaps 172.17.0.0/16, so machines that run Docker cannot reach it", entry.text), "move it if you can")
	}
	if entry.prefix.Overlaps(podmanNetwork) {
		c.mayFail(idNetworkOverlap, entry.at, fmt.Sprintf("%q overlaps 10.88.0.0/16, which podman uses on the hosts", entry.text),
			"move it if you can")
	}
	movesJoin := c.has(inInstall("networking.ovnKubernetesConfig.ipv4.internalJoinSubnet"))
	for _, subnet := range ovnSubnets {
		if c.Install.Networking.NetworkType != OVNKubernetes || !entry.prefix.Overlaps(netip.MustParsePrefix(subnet.cidr)) {
			continue
		}
		message := fmt.Sprintf("%q overlaps the %s subnet of OVNKubernetes, %s", entry.text, subnet.name, subnet.cidr)
		if movesJoin && subnet == ovnSubnets[0] {
			c.mayFail(idNetworkOverlap, entry.at, message, "move that subnet in a manifest of the Network operator, in openshift/")
		} else {
			c.fail(idNetworkOverlap, entry.at, message, "move this network")
		}
	}
}

func (c *checker) checkHostPrefixes() {
	n := c.Install.Networking
	isThirdParty := n.NetworkType != OVNKubernetes && n.NetworkType != OpenShiftSDN
	var firstIPv4 int
	for i, entry := range n.ClusterNetwork {
		prefix, err := netip.ParsePrefix(entry.CIDR)
		bits, at := int(entry.HostPrefix), inInstall("networking.clusterNetwork").index(i).key("hostPrefix")
		if bits == 0 && isThirdParty && c.release.AlwaysNeedsHostPrefix() {
			c.willFail(idServiceRefuses, at,
				fmt.Sprintf("the service of release %s needs a hostPrefix with any network plugin", c.release),
				"add one, such as 23, or use 4.14.8 or later")
		}
		if err != nil || bits == 0 && isThirdParty {
			continue
		}
		is4 := prefix.Addr().Is4()
		switch longest := prefix.Addr().BitLen() - 7; {
		case !is4 && bits != 64:
			c.fail(idHostPrefix, at, fmt.Sprintf("%d is not allowed for IPv6", bits), "use 64")
		case bits < prefix.Bits() || bits > prefix.Addr().BitLen():
			c.fail(idHostPrefix, at, fmt.Sprintf("a node's /%d does not fit in %s", bits, entry.CIDR),
				fmt.Sprintf("use %d or more; 23 is usual", prefix.Bits()))
		case is4 && firstIPv4 != 0 && bits != firstIPv4:
			c.fail(idHostPrefix, at, fmt.Sprintf("%d differs from the %d of the first IPv4 entry", bits, firstIPv4), "use the same in all")
		case n.NetworkType == OVNKubernetes && bits > longest:
			c.fail(idHostPrefix, at, fmt.Sprintf("%d leaves a node too few addresses", bits), fmt.Sprintf("use at most %d", longest))
		case n.NetworkType == OVNKubernetes && math.Ldexp(1, bits-prefix.Bits()) < float64(c.Install.nodeCount()):
			c.fail(idHostPrefix, at,
				fmt.Sprintf("%s has %d subnets of /%d, for %d nodes", entry.CIDR, 1<<(bits-prefix.Bits()), bits, c.Install.nodeCount()),
				"use a larger network or a longer hostPrefix")
		}
		if is4 && firstIPv4 == 0 {
			firstIPv4 = bits
		}
	}
}

// checkStack compares the families of all lists with those of the service networks.
func (c *checker) checkStack(all []network) {
	isIPv4 := map[string][]bool{}
	first := map[string]field{}
	for _, entry := range slices.Backward(all) {
		isIPv4[entry.kind] = slices.Insert(isIPv4[entry.kind], 0, entry.prefix.Addr().Is4())
		first[entry.kind] = entry.at
	}
	service := isIPv4[serviceKind]
	isDual := slices.Contains(service, true) && slices.Contains(service, false)
	if len(service) > 2 || len(service) == 2 && !isDual {
		c.fail(idIPStack, inInstall("networking.serviceNetwork"),
			fmt.Sprintf("there are %d service networks", len(service)), "list one, or one of each family for dual stack")
	}
	if slices.Contains(service, false) && c.Install.Networking.NetworkType == OpenShiftSDN {
		c.fail(idIPStack, inInstall("networking.networkType"), "OpenShiftSDN has no IPv6", "use OVNKubernetes")
	}
	if isDual && !service[0] && c.Install.Platform.Nutanix != nil {
		c.fail(idIPStack, first[serviceKind], "on nutanix IPv4 must come first", "swap the entries, in all three lists")
	}
	hasSameFamilies := true
	for _, kind := range []string{machineKind, clusterKind} {
		switch list := isIPv4[kind]; {
		case len(list) == 0: // manifests may leave out the machine network
		case isDual && (!slices.Contains(list, true) || !slices.Contains(list, false)):
			c.fail(idIPStack, first[kind], "the service networks are dual stack, and the "+kind+"s are not", "add one of the other family")
		case isDual && list[0] != service[0]:
			c.willFail(idServiceRefuses, first[kind],
				"the service refuses "+kind+"s that start with a different IP family from the service networks",
				"put the same family first in all three lists")
		case !isDual && slices.Contains(list, !service[0]):
			c.willFail(idServiceRefuses, first[kind],
				"the service refuses a "+kind+" of a family that has no service network", "give all three lists the same families")
			hasSameFamilies = false
		}
	}
	if hasSameFamilies {
		c.checkNetworkCounts(isDual)
	}
}

func (c *checker) checkJoinSubnet(join network) {
	n := c.Install.Networking
	var nodes float64
	for _, entry := range n.ClusterNetwork {
		if prefix, err := netip.ParsePrefix(entry.CIDR); err == nil && prefix.Addr().Is4() {
			nodes += math.Ldexp(1, int(entry.HostPrefix)-prefix.Bits())
		}
	}
	switch {
	case n.NetworkType != OVNKubernetes:
		c.fail(idValue, join.at, "this belongs to OVNKubernetes, and networkType is "+n.NetworkType, "remove ovnKubernetesConfig")
	case !join.prefix.Addr().Is4() || math.Ldexp(1, 32-join.prefix.Bits())-3 <= nodes:
		c.fail(idValue, join.at,
			fmt.Sprintf("%q lacks an IPv4 address for each of the %.0f nodes that the cluster networks allow", join.text, nodes),
			"use a larger subnet")
	default:
		c.advise(idNoEffect, join.at, "this has no effect: the service has no such field",
			"set it in a manifest of the Network operator, in openshift/")
	}
}
