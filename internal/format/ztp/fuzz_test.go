package ztp_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/ztp"
)

func FuzzParse(f *testing.F) {
	for i, file := range manifests {
		f.Add(uint8(i), file.Data)
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		files := slices.Clone(manifests)
		files[int(which)%len(files)].Data = data
		set, err := ztp.Parse(files)
		if err != nil {
			return
		}
		written, err := set.ClusterManifests()
		if err != nil {
			return
		}
		again, err := ztp.Parse(written)
		require.NoError(t, err)
		facts := func(s *ztp.Set) []any {
			return []any{
				s.ClusterName(), s.BaseDomain(), s.Architecture(), s.ReleaseImage(), s.PullSecret(), s.ExternalPlatformName(),
				s.HostCounts(), s.FIPS(), s.HasOverrides(), len(s.NTPSources()), len(s.NMStateConfigs),
			}
		}
		require.Equal(t, facts(set), facts(again))
	})
}
