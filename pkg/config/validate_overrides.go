package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// overridableKeys returns the keys of the service's own install-config, in lower case, under each path that users override.
// The service decodes the overrides strictly.
func (c *checker) overridableKeys() map[string][]string {
	const pool, vips = "hyperthreading name replicas", "apivip apivips ingressvip ingressvips "
	keys := map[string][]string{}
	for _, row := range []struct {
		isKnown    bool
		path, keys string
	}{
		{true, "", "apiversion basedomain proxy networking metadata compute controlplane platform bootstrapinplace fips " +
			"cpupartitioningmode pullsecret sshkey additionaltrustbundle imagecontentsources capabilities featureset"},
		{c.release.HasDigestMirrorSet(), "", "imagedigestsources"},
		{c.release.HasTrustBundlePolicy(), "", "additionaltrustbundlepolicy"},
		{c.release.HasArbiter(), "", "arbiter"},
		{c.release.HasFeatureGates(), "", "featuregates"},
		{c.release.HasOSImageStream(), "", "osimagestream"},
		{true, "metadata", "name"},
		{true, "proxy", "httpproxy httpsproxy noproxy"},
		{true, "networking", "networktype clusternetwork machinenetwork servicenetwork"},
		{true, "capabilities", "baselinecapabilityset additionalenabledcapabilities"},
		{true, "imagedigestsources", "source mirrors"},
		{true, "imagecontentsources", "source mirrors"},
		{true, "compute", pool},
		{true, "arbiter", pool},
		{true, "controlplane", pool},
		{c.release.HasFencingSwitch(), "controlplane", "fencing"},
		{true, "platform", "baremetal none vsphere nutanix external"},
		{true, "platform.baremetal", vips + "provisioningnetwork hosts clusterosimage additionalntpservers"},
		{c.release.HasBMCOverrides(), "platform.baremetal",
			"clusterprovisioningip provisioningnetworkinterface provisioningnetworkcidr provisioningdhcprange"},
		{c.release.HasUserLoadBalancer(), "platform.baremetal", "loadbalancer"},
		{true, "platform.baremetal.hosts", "name role bootmacaddress bootmode bmc hardwareprofile"},
	} {
		if row.isKnown {
			keys[row.path] = append(keys[row.path], strings.Fields(row.keys)...)
		}
	}
	return keys
}

func (c *checker) checkOverrides(text string, at field) {
	var overrides map[string]any
	if json.Unmarshal([]byte(text), &overrides) != nil {
		c.willFail(idServiceRefuses, at, "the service refuses overrides that are not a JSON object", `write them as in '{"fips":true}'`)
	}
	for _, key := range distinct(unknownKeys(overrides, "", c.overridableKeys())) {
		c.willFail(idServiceRefuses, at, c.unsupported(fmt.Sprintf("the key %q in the overrides", key)), "remove it")
	}
}

// unknownKeys returns the paths in a JSON value that known does not list. It does not look under a path that known lacks.
func unknownKeys(value any, path string, known map[string][]string) (unknown []string) {
	allowed, isListed := known[strings.ToLower(path)]
	if !isListed {
		return nil
	}
	switch value := value.(type) {
	case []any:
		for _, entry := range value {
			unknown = append(unknown, unknownKeys(entry, path, known)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			child := strings.TrimPrefix(path+"."+key, ".")
			if slices.Contains(allowed, strings.ToLower(key)) {
				unknown = append(unknown, unknownKeys(value[key], child, known)...)
			} else {
				unknown = append(unknown, child)
			}
		}
	}
	return unknown
}
