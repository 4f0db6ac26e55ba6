package manifests_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/render/manifests"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/internal/testutil/testca"
	"github.com/bareboot/bareboot/pkg/config"
)

type object = map[string]any

func forInstall(t *testing.T, s site.Site) *ztp.Set {
	set, err := manifests.ForInstall(s)
	require.NoError(t, err)
	return set
}

// withManifests replaces install-config.yaml by the manifests that it gives.
func withManifests(t *testing.T) sitetest.Files {
	files := sitetest.New(t)
	generated, err := manifests.Files(files.Site("4.20.2"))
	require.NoError(t, err)
	for name, file := range generated {
		files.With(name, string(file.Data))
	}
	delete(files.MapFS, config.InstallConfigFile)
	return files
}

func TestManifestsReferToEachOther(t *testing.T) {
	s := sitetest.New(t).Site("4.20.2")
	set := forInstall(t, s)
	install, env := set.AgentClusterInstall.Spec, set.InfraEnv.Spec
	assert.Equal(t, []string{"openshift-4.20.2", "openshift-4.20.2"}, []string{set.ClusterImageSet.Metadata.Name, install.ImageSetRef.Name})
	assert.Equal(t, s.Release.Image, set.ClusterImageSet.Spec.ReleaseImage)
	assert.Equal(t, []string{"lab-pull-secret", "lab-pull-secret"}, []string{set.Secret.Metadata.Name, env.PullSecretRef.Name})
	assert.Equal(t, []string{"BareMetal", "127.0.113.5", "127.0.113.6"}, []string{install.PlatformType, install.APIVIP, install.IngressVIP})
	assert.Equal(t, ztp.HostCounts{ControlPlane: 3}, install.ProvisionRequirements)
	assert.False(t, set.HasOverrides())

	require.Len(t, set.NMStateConfigs, 1, "only one host has a static network")
	assert.Equal(t, []ztp.Interface{{Name: "eno1", MACAddress: sitetest.MACs[0]}}, set.NMStateConfigs[0].Spec.Interfaces)
	assert.Equal(t, env.NMStateConfigLabelSelector.MatchLabels, set.NMStateConfigs[0].Metadata.Labels)

	hosts := manifests.ForHosts(s)
	assert.Nil(t, hosts.AgentClusterInstall)
	assert.Nil(t, hosts.ClusterDeployment)
	assert.Equal(t, set.InfraEnv, hosts.InfraEnv)
}

func TestOverrides(t *testing.T) {
	bmc := config.BMC{Address: "redfish://bmc", Username: "u", Password: "p"}
	vips := []string{"192.0.2.5", "2001:db8::5"}
	vCenter := func(s *site.Site) {
		s.Install.Config.Platform = config.Platform{VSphere: &config.VSphere{VCenters: []config.VCenter{{Server: "vc", Username: "u", Password: "p"}}}}
	}
	for name, test := range map[string]struct {
		release     string
		edit        func(*site.Site)
		has, hasNot string
	}{
		"FIPS": {"4.20.2", func(s *site.Site) { s.Install.Config.FIPS = true }, `{"fips":true}`, "platform"},
		"another network plugin": {
			"4.20.2", func(s *site.Site) { s.Install.Config.Networking.NetworkType = "Cilium" }, `"networkType":"Cilium"`, "platform",
		},
		"a BMC": {"4.20.2", func(s *site.Site) { s.Hosts[1].ClusterBMC = bmc }, `"bootMACAddress":"52:54:00:aa:00:01"`, "master-0"},
		"a BMC for booting only": {
			"4.20.2", func(s *site.Site) { s.Hosts[1].BMC.Address = "redfish://bmc"; s.Install.Config.FIPS = true }, "fips", "bmc",
		},
		"a provisioning network": {"4.20.2", func(s *site.Site) { s.Install.SetsProvisioningNetwork = true }, "provisioningNetwork", "hosts"},
		"two VIPs for a client that reads one": {
			"4.14.1", func(s *site.Site) { s.Install.Config.Platform.BareMetal.APIVIPs = vips }, "2001:db8::5", "hosts",
		},
		"a long trust bundle": {
			"4.20.2", func(s *site.Site) { s.Install.Config.AdditionalTrustBundle = strings.Repeat("x", 65536) }, `"additionalTrustBundle":"xx`, "fips",
		},
		"vCenter credentials": {"4.20.2", vCenter, `"server":"vc"`, "baremetal"},
		"Oracle Cloud": {
			"4.20.2", func(s *site.Site) {
				s.Install.Config.Platform = config.Platform{External: &config.External{PlatformName: "oci"}}
			},
			`"external":{"platformName":"oci"`, "baremetal",
		},
		"Nutanix": {
			"4.20.2", func(s *site.Site) {
				s.Install.Config.Platform = config.Platform{Nutanix: &config.Nutanix{SubnetUUIDs: []string{"net"}}}
			},
			`"subnetUUIDs":["net"]`, "baremetal",
		},
	} {
		s := sitetest.New(t).Site(test.release)
		test.edit(&s)
		overrides := forInstall(t, s).AgentClusterInstall.Metadata.Annotations[ztp.OverridesAnnotation]
		assert.Contains(t, overrides, test.has, name)
		assert.NotContains(t, overrides, test.hasNot, name)
	}
}

func TestTheUsersManifestsAreCompletedAndTheSiteIsUnchanged(t *testing.T) {
	files := withManifests(t).
		Set("cluster-manifests/agent-cluster-install.yaml", "spec.mastersSchedulable", true).
		Set("cluster-manifests/agent-cluster-install.yaml", "spec.apiVIP", nil).
		Set("cluster-manifests/infraenv.yaml", "spec.nmStateConfigLabelSelector", nil).
		Set("cluster-manifests/cluster-image-set.yaml", "spec.releaseImage", "registry.example.com/release:tag")
	delete(files.MapFS, "cluster-manifests/nmstateconfig.yaml")
	s := files.Site("4.14.1")

	set := forInstall(t, s)
	assert.Equal(t, "true", string(set.AgentClusterInstall.Spec.MastersSchedulable))
	assert.Equal(t, "127.0.113.5", set.AgentClusterInstall.Spec.APIVIP)
	assert.Equal(t, s.Release.Image, set.ClusterImageSet.Spec.ReleaseImage)
	require.Len(t, set.NMStateConfigs, 1)
	assert.Equal(t, map[string]string{ztp.InfraEnvLabel: "lab"}, set.InfraEnv.Spec.NMStateConfigLabelSelector.MatchLabels)
	assert.Equal(t, files.Site("4.14.1"), s)
}

func TestDifferencesAreOfValuesNotOfLayout(t *testing.T) {
	configs, files := sitetest.New(t).Site("4.20.2"), withManifests(t)
	differences := func() []string {
		names, err := manifests.Differences(configs.Spec, files.Site("4.20.2").Spec, configs.Release.Version)
		require.NoError(t, err)
		return names
	}
	files.Set("cluster-manifests/infraenv.yaml", "status", object{"a": "b"}).Set("cluster-manifests/cluster-image-set.yaml", "metadata.name", "other")
	assert.Empty(t, differences())
	files.Set("cluster-manifests/infraenv.yaml", "spec.additionalNTPSources", []string{"ntp.example.com"}).With("mirror/ca-bundle.crt", testca.New().PEM())
	assert.Equal(t, []string{"cluster-manifests/infraenv.yaml", "mirror/ca-bundle.crt"}, differences())
}

func TestTheCABundleLosesItsComments(t *testing.T) {
	first, second := testca.New().PEM(), testca.New().PEM()
	files := manifests.MirrorFiles(site.Registry{TrustBundle: "# first\n" + first + "subject=second\n" + second})
	assert.Equal(t, first+second, string(files[ztp.CABundleFile]))
}
