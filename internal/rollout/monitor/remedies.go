package monitor

import (
	"slices"
	"strings"
)

// The ends of remedies: for what needs a new image, and for what the service can change.
const (
	rebuild = ", then build and boot the image again"
	apply   = ", and run `bareboot agent apply`"
)

// remedies says what to do about the service's failing validations. The ids are separated by spaces.
var remedies = []struct{ ids, remedy string }{
	{
		"has-min-cpu-cores has-min-memory has-cpu-cores-for-role has-memory-for-role",
		"give the host more CPU cores or memory, or for a lab lower hardwareMinimums in bareboot.yaml" + apply,
	},
	{
		"has-min-valid-disks no-skip-installation-disk no-skip-missing-disk",
		"give the host a large enough disk that is not removable",
	},
	{"sufficient-installation-disk-speed", "choose a faster disk with rootDeviceHints" + apply},
	{"connected has-inventory", "check that the host is on and reaches the rendezvous host; its console says what it waits for"},
	{"media-connected", "attach the image again, keep it attached, and restart the host"},
	{"hostname-unique hostname-valid", "give each host a lower-case name of its own, as its hostname in the config" + apply},
	{
		"ntp-synced ntp-server-configured time-synced-between-host-and-service",
		"a time server needs a few minutes; if the hosts reach none, put one in additionalNTPSources" + apply,
	},
	{
		"api-domain-name-resolved-correctly api-int-domain-name-resolved-correctly apps-domain-name-resolved-correctly",
		"add the record to the DNS server that the hosts use",
	},
	{"release-domain-name-resolved-correctly", "add the registry's name to the DNS server that the hosts use"},
	{"dns-wildcard-not-configured", "remove the wildcard record directly under the cluster's domain; only *.apps may have one"},
	{
		"belongs-to-machine-cidr machine-cidr-defined machine-cidr-equals-to-calculated-cidr",
		"make machineNetwork contain the hosts' addresses and the VIPs" + apply,
	},
	{"belongs-to-majority-group", "check the VLANs, bonds and firewalls between the hosts"},
	{"has-default-route", "give the host a default route, by DHCP or in its networkConfig"},
	{"mtu-valid", "give the hosts and the switches between them the same MTU"},
	{
		"sufficient-network-latency-requirement-for-role sufficient-packet-loss-requirement-for-role",
		"check the cables, bonds and switches between the hosts",
	},
	{"no-ip-collisions-in-network", "find the other machine with that address, and change the address of one of them"},
	{"non-overlapping-subnets", "put each of the host's interfaces in a subnet of its own"},
	{"container-images-available", "check that the host reaches the registry and that the whole release is mirrored"},
	{"ignition-downloadable", "check that the host resolves api-int and reaches its port 22623"},
	{
		"api-vips-defined api-vips-valid ingress-vips-defined ingress-vips-valid",
		"choose VIPs in the machine network that nothing else uses" + apply,
	},
	{
		"no-cidrs-overlapping network-prefix-valid networks-same-address-families " +
			"network-type-valid cluster-cidr-defined service-cidr-defined",
		"correct networking in install-config.yaml" + apply,
	},
	{"sufficient-masters-count", "make the hosts' roles fit controlPlane.replicas" + apply},
	{"compatible-with-cluster-platform valid-platform-network-settings", "choose the platform that these hosts run on" + apply},
}

func remedyFor(id string) string {
	for _, entry := range remedies {
		if slices.Contains(strings.Fields(entry.ids), id) {
			return entry.remedy
		}
	}
	return "fix the reported problem; the service checks again by itself, and `bareboot agent gather` collects the details"
}
