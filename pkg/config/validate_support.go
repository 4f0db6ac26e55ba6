package config

import (
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"strings"
)

// unsupported words what the service of the chosen release lacks.
func (c *checker) unsupported(what string) string {
	if c.release.IsZero() {
		return "the service does not support " + what
	}
	return fmt.Sprintf("the service of release %s does not support %s", c.release, what)
}

// platformName is the platform that the service sees. Manifests restate vsphere and nutanix as another.
func (c *checker) platformName() string {
	if c.given != nil && c.given.AgentClusterInstall.Spec.PlatformType != "" {
		return strings.ToLower(c.given.AgentClusterInstall.Spec.PlatformType)
	}
	return c.Install.Platform.Name()
}

// checkCombinations applies the service's table of features that do not go together.
func (c *checker) checkCombinations() {
	c.checkTopologySupport()
	if c.hasFamily(true) && c.hasFamily(false) {
		c.checkDualStackSupport()
	}
	if c.platformName() != PlatformNutanix {
		return
	}
	if c.Install.ControlPlane.Architecture == "arm64" {
		c.willFail(idArchitecture, inInstall("controlPlane.architecture"), c.unsupported("arm64 on platform nutanix"), "use platform none")
	}
	if !c.release.HasNutanix() {
		c.mayFail(idPlatform, inInstall("platform"), fmt.Sprintf("release %s has no agent-based install on platform nutanix", c.release),
			"use 4.19 or later, or platform baremetal or none")
	}
}

// checkTopologySupport says "may fail" of an arbiter and of fencing. The service consults its table
// at registration, when it has no hosts yet and so knows of neither.
func (c *checker) checkTopologySupport() {
	ic, platform := c.Install, c.platformName()
	if count := ic.ControlPlane.Count(); count > 3 && c.release.RestrictsLargeControlPlane() {
		at, nodes := inInstall("controlPlane.replicas"), fmt.Sprintf("%d control-plane nodes on ", count)
		switch {
		case ic.ControlPlane.Architecture != "amd64":
			c.willFail(idServiceRefuses, at, c.unsupported(nodes+ic.ControlPlane.Architecture), "use 3")
		case strings.HasSuffix(c.releaseName(), "-multi"):
			c.willFail(idServiceRefuses, at, c.unsupported(nodes+"a multi-architecture release"), "use 3, or the release for x86_64")
		case platform == PlatformVSphere || platform == PlatformNutanix,
			platform == PlatformExternal && !c.release.HasLargeExternalControlPlane():
			c.willFail(idServiceRefuses, at, c.unsupported(nodes+"platform "+platform), "use 3, or platform baremetal or none")
		}
	}
	if ic.Arbiter != nil && c.release.HasArbiterHardware() && ic.ControlPlane.Count() == 2 &&
		(platform == PlatformExternal || platform == PlatformNone && !c.release.HasArbiterOnPlatformNone()) {
		c.mayFail(idServiceRefuses, inInstall("arbiter"), c.unsupported("an arbiter on platform "+platform), "use platform baremetal")
	}
	if len(ic.ControlPlane.credentials()) > 0 && platform == PlatformExternal {
		c.mayFail(idServiceRefuses, inInstall("controlPlane.fencing"), c.unsupported("fencing on platform external"),
			"use platform baremetal or none")
	}
}

func (c *checker) checkDualStackSupport() {
	ic, platform := c.Install, c.platformName()
	if len(ic.Networking.MachineNetwork) == 0 {
		c.willFail(idServiceRefuses, inInstall("networking"), c.unsupported("dual stack without machine networks"),
			"list one of each IP family in machineNetwork")
	}
	if ic.Platform.BareMetal != nil && ic.Platform.BareMetal.LoadBalancer.IsUserManaged() {
		c.willFail(idServiceRefuses, inInstall("platform.baremetal.loadBalancer"),
			c.unsupported("a user-managed load balancer with dual stack"),
			"use platform none, which also has your own load balancer")
	}
	const swap = "put IPv4 first in the three lists of networks, and in the VIPs"
	switch at := inInstall("networking.serviceNetwork").index(0); {
	case !strings.Contains(ic.Networking.ServiceNetwork[0], ":") || ic.Platform.Nutanix != nil: // nutanix has an error of its own
	case !c.release.HasIPv6PrimaryDualStack():
		c.willFail(idServiceRefuses, at, c.unsupported("dual stack with IPv6 first"), swap+", or use 4.21 or later")
	case platform != PlatformBareMetal && platform != PlatformNone:
		c.willFail(idServiceRefuses, at, c.unsupported("dual stack with IPv6 first on platform "+platform), swap)
	}
}

// checkNetworkCounts applies the service's limits, which are below those of openshift-install.
func (c *checker) checkNetworkCounts(isDualStack bool) {
	n, p := c.Install.Networking, c.Install.Platform.BareMetal
	limit, each := 1, "one"
	if isDualStack {
		limit, each = 2, "one of each IP family"
	}
	allowsSeveral := !isDualStack && p != nil && p.LoadBalancer.IsUserManaged() && c.release.HasUserLoadBalancer()
	if count := len(n.MachineNetwork); count > limit && !allowsSeveral {
		c.willFail(idServiceRefuses, inInstall("networking.machineNetwork"),
			fmt.Sprintf("the service refuses %d machine networks", count),
			"list "+each+"; for hosts on several subnets, use platform none and list the rendezvous host's")
	}
	if count := len(n.ClusterNetwork); count > limit {
		c.willFail(idServiceRefuses, inInstall("networking.clusterNetwork"),
			fmt.Sprintf("the service refuses %d cluster networks", count), "list "+each)
	}
}

// checkCloudControllerManifests looks for the manifests without which no node of platform external is initialized.
func (c *checker) checkCloudControllerManifests(external *External, at field) {
	const remedy = "put the provider's manifests in openshift/"
	switch {
	case len(c.ExtraManifests) > 0 || external.CloudControllerManager == "":
	case external.PlatformName == "oci":
		c.willFail(idExtraManifest, at, "the service requires the manifests of Oracle's cloud controller manager, and there are none",
			remedy)
	default:
		c.mayFail(idExtraManifest, at, "no manifest deploys the cloud controller manager that initializes the nodes", remedy)
	}
}

var (
	dottedDecimal = regexp.MustCompile(`(\d+\.){3}\d`)
	twoDashRuns   = regexp.MustCompile(`-[^-]+-`)
)

// checkServiceDomain applies the service's rules for a base domain, which are stricter than those of DNS.
func (c *checker) checkServiceDomain(at field) {
	const maxAppsDomain = 191 // which leaves room for a route's own label
	domain := c.Install.BaseDomain
	labels := strings.Split(domain, ".")
	last, isBare := labels[len(labels)-1], len(labels) == 1
	refuse := func(why, remedy string) {
		c.willFail(idServiceRefuses, at, c.unsupported(fmt.Sprintf("the domain %q, %s", domain, why)), remedy)
	}
	switch isRevised := c.release.HasRevisedDomainRule(); {
	case len(last) < 2:
		refuse("whose last label is too short", "use at least two characters")
	case hasLongLabel(domain), isRevised && isBare && len(last) == maxLabel:
		refuse("which has too long a label", "use under 63 characters between dots")
	case len("apps."+c.Install.Metadata.Name+"."+domain) > maxAppsDomain:
		refuse("which is too long", fmt.Sprintf("keep apps.<name>.<baseDomain> within %d characters", maxAppsDomain))
	case isRevised && dottedDecimal.MatchString(domain):
		refuse("which has four numbers with dots between, like an IP address", "write them with dashes")
	case !isRevised && twoDashRuns.MatchString(last),
		!c.release.HasDashInBareDomain() && isBare && strings.Index(last, "-") > 1:
		refuse("because of the dashes in its last label", "add a label such as .internal, or use 4.16 or later")
	}
}

// checkClusterNetworkSizes applies the service's network-prefix-valid. It wants room for four nodes
// unless there is only one, and assumes a node's share where the plugin is a third party's.
func (c *checker) checkClusterNetworkSizes() {
	const minNodes, minHostBits, assumedIPv4, assumedIPv6 = 4, 7, 25, 64
	n, nodes := c.Install.Networking, c.Install.nodeCount()
	if nodes > 1 {
		nodes = max(nodes, minNodes)
	}
	isAssumed := n.NetworkType != OVNKubernetes && n.NetworkType != OpenShiftSDN && !c.release.AlwaysNeedsHostPrefix()
	for i, entry := range n.ClusterNetwork {
		prefix, err := netip.ParsePrefix(entry.CIDR)
		bits, at := int(entry.HostPrefix), inInstall("networking.clusterNetwork").index(i)
		if isAssumed {
			bits = assumedIPv4
			if prefix.Addr().Is6() && c.release.HasThirdPartyIPv6() {
				bits = assumedIPv6
			}
		}
		switch {
		case err != nil:
		case bits > prefix.Addr().BitLen()-minHostBits:
			c.willFail(idHostPrefix, at.key("hostPrefix"),
				fmt.Sprintf("the service refuses %d, which leaves a node under 128 addresses", bits),
				fmt.Sprintf("use at most %d", prefix.Addr().BitLen()-minHostBits))
		case math.Ldexp(1, max(bits-prefix.Bits(), 0)) >= float64(nodes):
		case prefix.Addr().Is6() && bits == assumedIPv4:
			c.willFail(idServiceRefuses, at.key("cidr"), c.unsupported("IPv6 with a third-party network plugin"), "use 4.15.10 or later")
		default:
			c.willFail(idHostPrefix, at.key("cidr"),
				fmt.Sprintf("the service wants room for %d subnets of /%d, which %s lacks", nodes, bits, entry.CIDR),
				"use a larger network")
		}
	}
}
