package version_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/pkg/version"
)

func parse(t *testing.T, text string) version.Version {
	v, err := version.Parse(text)
	require.NoError(t, err)
	return v
}

func TestParseRefusesPartialVersions(t *testing.T) {
	for _, text := range []string{"", "4.20", "v4.20.2", "4.20.2 ", "4.20.2-", "4.20.99999"} {
		_, err := version.Parse(text)
		assert.ErrorContains(t, err, "is not a release version; write all three numbers", text)
	}
}

func TestJSONRoundTrip(t *testing.T) {
	const text = `["4.19.0-okd-scos.6",""]`
	var versions []version.Version
	require.NoError(t, json.Unmarshal([]byte(text), &versions))
	assert.Equal(t, "4.19", versions[0].MajorMinor())
	assert.True(t, versions[0].IsOKD())
	assert.True(t, versions[1].IsZero())
	encoded, err := json.Marshal(versions)
	require.NoError(t, err)
	assert.Equal(t, text, string(encoded))
	assert.Error(t, json.Unmarshal([]byte(`["4"]`), &versions))
	assert.Equal(t, parse(t, "4.14.0"), version.Oldest())
	assert.Equal(t, "4.14.0", version.Oldest().String())
}

func TestFirstMinorReleaseOfEachFeature(t *testing.T) {
	type v = version.Version
	for minor, features := range map[int][]func(v) bool{
		14: {v.IsSupported},
		15: {v.HasISCSIBoot, v.HasMultiArchLookup, v.HasBMCOverrides, v.HasVCenterCredentials, v.ReadsVIPLists, v.HasDashInBareDomain},
		16: {v.HasAnyExternalPlatform, v.HasDigestMirrorSet, v.HasRevisedDomainRule},
		17: {v.HasAuth, v.HasAddNodes, v.PreviewsReleaseSignature, v.RefusesUnmappedInterface, v.HasOptionalRegistryAuth},
		18: {v.HasWatcherAuth, v.HasLargeControlPlane},
		19: {v.HasFeatureGates, v.HasUserLoadBalancer, v.HasOperatorsManifest, v.HasArbiter, v.PullsNodeImageToBootstrap,
			v.RestrictsLargeControlPlane, v.HasNutanix, v.HasIgnition35},
		20: {v.HasArbiterHardware, v.HasEncryptionByRoleList},
		21: {v.VerifiesReleaseSignature, v.HasFencingSwitch, v.HasIPv6PrimaryDualStack, v.HasOpenShiftAIWithoutODF},
		22: {v.VerifiesComponentSignatures, v.HasFencing, v.HasFourCoreSingleNode, v.HasArbiterOnPlatformNone, v.KnowsThirdPartyNetworks},
		23: {v.HasFencingByMAC, v.HasOSImageStream, v.HasHTTPSProxyScheme, v.HasExternalOnS390X, v.HasLargeExternalControlPlane,
			v.HasExclusiveNTPSources},
	} {
		for i, has := range features {
			got := []bool{has(parse(t, fmt.Sprintf("4.%d.99", minor-1))), has(parse(t, fmt.Sprintf("4.%d.0", minor))), has(parse(t, "5.0.0")), has(v{})}
			assert.Equal(t, []bool{false, true, true, true}, got, "feature %d of 4.%d", i, minor)
		}
	}
}

func TestTraitsOfReleases(t *testing.T) {
	type traits struct {
		stream                      string
		sdn, fullISO, broken, newer bool
	}
	for text, want := range map[string]traits{
		"4.14.1":            {stream: "rhel-9", sdn: true},
		"4.17.0":            {stream: "rhel-9"},
		"4.24.0":            {stream: "rhel-9", newer: true},
		"5.0.0":             {stream: "rhel-10"},
		"5.1.0":             {stream: "rhel-10", newer: true},
		"4.15.0-0.okd-2024": {stream: "centos-10", fullISO: true},
		"4.16.0-okd-scos.1": {stream: "centos-10", broken: true},
		"4.19.0-okd-scos.1": {stream: "centos-10"},
	} {
		v := parse(t, text)
		assert.Equal(t, want, traits{v.DefaultOSImageStream(), v.HasOpenShiftSDN(), v.NeedsFullISO(), v.IsBrokenOKD(), v.IsNewerThanKnown()}, text)
	}
}
