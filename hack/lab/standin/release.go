package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// release is a version's three numbers.
type release [3]int

// fakeRelease is the release that this image belongs to.
var fakeRelease = func() (r release) {
	version, _ := os.ReadFile("/standin-version")
	_, _ = fmt.Sscanf(string(version), "%d.%d.%d", &r[0], &r[1], &r[2])
	return r
}()

// has reports whether a release includes a change that was introduced in the last of the given
// releases and backported to the others.
func (r release) has(since ...release) bool {
	isAtLeast := func(other release) bool { return slices.Compare(r[:], other[:]) >= 0 }
	return isAtLeast(since[len(since)-1]) || slices.ContainsFunc(since, func(backport release) bool {
		return r[0] == backport[0] && r[1] == backport[1] && isAtLeast(backport)
	})
}

// A backport is assumed to be in the first patch that was published after its commit.
func (r release) checksTokens() bool { return r.has(release{4, 17}) }
func (r release) hasPersonas() bool  { return r.has(release{4, 18}) }
func (r release) resumesRegistration() bool {
	return r.has(release{4, 18, 33}, release{4, 19, 23}, release{4, 20, 6}, release{4, 21})
}

func (r release) allowsColonInPassword() bool {
	return r.has(release{4, 14, 29}, release{4, 15, 17}, release{4, 16})
}

// checkPlatform rejects what the release's client would drop, which would fail the install later.
func (r release) checkPlatform(install manifest) error {
	spec := install.Spec
	if len(spec.APIVIPs) > 0 && spec.APIVIP == "" && !r.has(release{4, 15}) {
		return errors.New("this client reads apiVIP, not apiVIPs")
	}
	if spec.PlatformType == "External" && spec.External.PlatformName != "oci" && !r.has(release{4, 16}) {
		return errors.New("this client supports only the external platform oci")
	}
	return nil
}

// overrideKeys has the keys of an install-config that not every release's service knows.
var overrideKeys = map[string][]release{
	"additionalTrustBundlePolicy":              {{4, 18, 18}, {4, 19, 1}, {4, 20}},
	"featureGates":                             {{4, 19}},
	"osImageStream":                            {{4, 23}},
	"platform.external.cloudControllerManager": {{4, 14, 9}, {4, 15}},
	"platform.vsphere.vcenters":                {{4, 15}},
	"platform.baremetal.provisioningDHCPRange": {{4, 15}},
	"platform.baremetal.clusterProvisioningIP": {{4, 15}},
}

var commonOverrideKeys = []string{
	"additionalTrustBundle", "apiVersion", "baseDomain", "bootstrapInPlace", "capabilities", "compute", "controlPlane",
	"cpuPartitioningMode", "featureSet", "fips", "imageContentSources", "imageDigestSources", "metadata",
	"networking", "platform", "proxy", "pullSecret", "sshKey",
}

// checkOverrides rejects a key that the release does not know, as its strict decoder does.
func (r release) checkOverrides(text string) error {
	var overrides map[string]any
	if err := json.Unmarshal([]byte(text), &overrides); err != nil {
		return err
	}
	var unknown string
	for key := range overrides {
		if overrideKeys[key] == nil && !slices.Contains(commonOverrideKeys, key) {
			unknown = key
		}
	}
	for path, since := range overrideKeys {
		var value any = overrides
		for key := range strings.SplitSeq(path, ".") {
			parent, _ := value.(map[string]any)
			value = parent[key]
		}
		if value != nil && !r.has(since...) {
			unknown = cmp.Or(unknown, path)
		}
	}
	if unknown != "" {
		return fmt.Errorf("json: unknown field %q", unknown)
	}
	return nil
}
