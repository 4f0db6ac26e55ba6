package version_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/pkg/version"
)

// The releases without a feature include the last patch that was published before its commit.
func TestBackportsGoByPatch(t *testing.T) {
	for name, row := range map[string]struct {
		has           func(version.Version) bool
		without, with []string
	}{
		"resumed registration": {version.Version.ResumesRegistration,
			[]string{"4.17.56", "4.18.0", "4.18.31", "4.19.22", "4.20.4", "4.20.0-okd-scos.9"}, []string{"4.18.52", "4.19.42", "4.20.33", "4.21.0", "5.0.0"}},
		"trust bundle policy": {version.Version.HasTrustBundlePolicy,
			[]string{"4.17.56", "4.18.17", "4.19.0", "4.19.0-okd-scos.6"}, []string{"4.18.20", "4.19.2", "4.20.0"}},
		"cloud controller": {version.Version.HasExternalCloudController, []string{"4.14.7"}, []string{"4.14.11", "4.15.0"}},
		"colon":            {version.Version.HasColonInPassword, []string{"4.14.27", "4.15.16"}, []string{"4.14.31", "4.15.19", "4.16.0"}},
		"all networks":     {version.Version.ReadsAllNMStateDocuments, []string{"4.20.33", "4.21.7"}, []string{"4.21.10", "4.22.0"}},
		"third-party IPv6": {version.Version.HasThirdPartyIPv6, []string{"4.14.8", "4.15.9"}, []string{"4.14.3", "4.15.10", "4.16.0"}},
		"host prefix":      {version.Version.AlwaysNeedsHostPrefix, []string{"4.14.8", "4.15.0"}, []string{"4.14.3"}},
		"infra-env claim":  {version.Version.NeedsInfraEnvClaim, []string{"4.16.68", "4.18.0", "5.17.0"}, []string{"4.17.0", "4.17.56"}},
	} {
		for want, texts := range map[bool][]string{false: row.without, true: row.with} {
			for _, text := range texts {
				v, err := version.Parse(text)
				require.NoError(t, err)
				assert.Equal(t, want, row.has(v), "%s in %s", name, text)
			}
		}
	}
}
