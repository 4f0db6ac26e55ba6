package config

import (
	"fmt"
	"strings"
)

// checkCombinations applies the service's table of features that do not go together.
// It says "may fail" for an entry of that table that was not seen to be enforced.
func (c *checker) checkCombinations() {
	ic := c.Install
	platform, isDualStack := ic.Platform.Name(), c.hasFamily(true) && c.hasFamily(false)
	refused := func(what string) string {
		return fmt.Sprintf("the service of release %s does not support %s", c.release, what)
	}
	if c.release.IsZero() {
		refused = func(what string) string { return "the service does not support " + what }
	}

	if count := ic.ControlPlane.Count(); count > 3 && c.release.RestrictsLargeControlPlane() {
		at, nodes := inInstall("controlPlane.replicas"), fmt.Sprintf("%d control-plane nodes on ", count)
		switch {
		case ic.ControlPlane.Architecture != "amd64":
			c.willFail(idServiceRefuses, at, refused(nodes+ic.ControlPlane.Architecture), "use 3")
		case platform == PlatformVSphere || platform == PlatformNutanix,
			platform == PlatformExternal && !c.release.HasLargeExternalControlPlane():
			c.willFail(idServiceRefuses, at, refused(nodes+"platform "+platform), "use 3, or platform baremetal or none")
		}
	}
	if ic.Arbiter != nil && c.release.HasArbiterHardware() && ic.ControlPlane.Count() == 2 &&
		(platform == PlatformExternal || platform == PlatformNone && !c.release.HasArbiterOnPlatformNone()) {
		c.mayFail(idServiceRefuses, inInstall("arbiter"), refused("an arbiter on platform "+platform), "use platform baremetal")
	}
	if len(ic.ControlPlane.credentials()) > 0 && platform == PlatformExternal {
		c.mayFail(idServiceRefuses, inInstall("controlPlane.fencing"), refused("fencing on platform external"),
			"use platform baremetal or none")
	}
	if !isDualStack {
		return
	}
	if ic.Platform.BareMetal != nil && ic.Platform.BareMetal.LoadBalancer.IsUserManaged() {
		c.willFail(idServiceRefuses, inInstall("platform.baremetal.loadBalancer"), refused("a user-managed load balancer with dual stack"),
			"use platform none, which also has your own load balancer")
	}
	const swap = "put IPv4 first in the three lists of networks, and in the VIPs"
	switch at := inInstall("networking.serviceNetwork").index(0); {
	case !strings.Contains(ic.Networking.ServiceNetwork[0], ":") || platform == PlatformNutanix: // nutanix has an error of its own
	case !c.release.HasIPv6PrimaryDualStack():
		c.willFail(idServiceRefuses, at, refused("dual stack with IPv6 first"), swap+", or use 4.21 or later")
	case platform == PlatformVSphere || platform == PlatformExternal:
		c.mayFail(idServiceRefuses, at, refused("dual stack with IPv6 first on platform "+platform), swap)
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
		c.willFail(idExtraManifest, at, "the service requires the manifests of Oracle's cloud controller manager, and there are none", remedy)
	default:
		c.mayFail(idExtraManifest, at, "no manifest deploys the cloud controller manager that initializes the nodes", remedy)
	}
}
