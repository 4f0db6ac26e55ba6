package ztp_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/ztp"
)

var manifests = []ztp.File{
	{Name: ztp.AgentClusterInstallFile, Data: []byte(`
metadata: {annotations: {agent-install.openshift.io/install-config-overrides: '{"fips":true}'}}
spec:
  platformType: External
  external: {platformName: oci}
  provisionRequirements: {controlPlaneAgents: 2, arbiterAgents: 1, workerAgents: 4}`)},
	{Name: ztp.ClusterDeploymentFile, Data: []byte("spec: {clusterName: a, baseDomain: example.com}")},
	{Name: ztp.ClusterImageSetFile, Data: []byte("spec: {releaseImage: quay.io/release}")},
	{Name: ztp.InfraEnvFile, Data: []byte(`
spec:
  clusterRef: {name: running}
  cpuArchitecture: arm64
  additionalNTPSources: [ntp]`)},
	{Name: ztp.NMStateConfigFile, Data: []byte("metadata: {name: first}\n---\nmetadata: {name: second}\n")},
	{Name: ztp.OperatorsFile, Data: []byte("# unchanged")},
	{Name: ztp.PullSecretFile, Data: []byte("stringData: {.dockerconfigjson: secret}")},
}

func TestASetSurvivesWritingAndReading(t *testing.T) {
	given, err := ztp.Parse(manifests)
	require.NoError(t, err)
	written, err := given.ClusterManifests()
	require.NoError(t, err)
	require.Len(t, written, len(ztp.Files))
	for i, file := range written {
		assert.Equal(t, ztp.Files[i], file.Name)
		assert.Equal(t, file.Name == ztp.PullSecretFile, file.IsSecret(), file.Name)
		assert.NotRegexp(t, "^---", string(file.Data))
	}
	s, err := ztp.Parse(written)
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "example.com", "aarch64", "quay.io/release", "secret", "oci", "# unchanged"}, []string{
		s.ClusterName(), s.BaseDomain(), s.Architecture(), s.ReleaseImage(), s.PullSecret(), s.ExternalPlatformName(), string(s.Operators),
	})
	assert.Equal(t, []string{"ntp"}, s.NTPSources())
	assert.Equal(t, 7, s.HostCounts().Total())
	assert.True(t, s.FIPS() && s.HasOverrides())
	require.Len(t, s.NMStateConfigs, 2)
	assert.Equal(t, "second", s.NMStateConfigs[1].Metadata.Name)
}

func TestASetForAddingNodes(t *testing.T) {
	s, err := ztp.Parse(manifests[2:])
	require.NoError(t, err)
	assert.Equal(t, "running", s.ClusterName())
	assert.Empty(t, s.BaseDomain())
	assert.False(t, s.FIPS() || s.HasOverrides())
}

func TestErrors(t *testing.T) {
	_, err := ztp.Parse([]ztp.File{{Name: ztp.InfraEnvFile, Data: []byte("spec: [")}})
	assert.Error(t, err)
	_, err = (&ztp.Set{Secret: ztp.Secret{Data: []byte("{")}}).ClusterManifests()
	assert.ErrorContains(t, err, "writing pull-secret.yaml")
}

func TestIsSecret(t *testing.T) {
	for text, want := range map[string]bool{"Password: a": true, "psk: a": true, "http://me:a@proxy": true, "http://proxy/a@b": false} {
		assert.Equal(t, want, ztp.File{Data: []byte(text)}.IsSecret(), text)
	}
}
