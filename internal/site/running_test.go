package site_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/internal/testutil/testca"
	"github.com/bareboot/bareboot/pkg/config"
)

const configAPI, machineAPI = "config.openshift.io/v1", "machineconfiguration.openshift.io/v1"

// runningCluster is a fake API server, and the files of the hosts to add to it.
type runningCluster struct {
	*kubetest.Standin
	t      *testing.T
	client *kube.Client
	files  sitetest.Files
	log    sitetest.Log
}

func startCluster(t *testing.T, version string, more ...object) *runningCluster {
	api, kubeconfig := kubetest.Start(t, append(kubetest.Running("lab.example.com", version, "release-image", sitetest.PullSecret), more...)...)
	client, err := kube.Open(kubeconfig)
	require.NoError(t, err)
	return &runningCluster{Standin: api, t: t, client: client, files: sitetest.New(t).WithNodes()}
}

func (c *runningCluster) load() (site.Spec, site.RunningCluster, error) {
	nodes, err := site.LoadNodes(c.files, config.SingleNode{}).Spec()
	require.NoError(c.t, err)
	return site.FromCluster(c.t.Context(), c.client, nodes, c.log.Logger())
}

func withSpec(apiVersion, kind, name string, spec object) object {
	return kubetest.New(apiVersion, kind, name, object{"spec": spec})
}

func configMap(name string, data object) object {
	return kubetest.New("v1", "ConfigMap", name, object{"data": data})
}

func chronyConfig(contents object) object {
	files := []object{{"path": "/etc/other", "contents": object{"source": "data:,other"}}, {"path": "/etc/chrony.conf", "contents": contents}}
	return withSpec(machineAPI, "MachineConfig", "50-workers-chrony-configuration", object{"config": object{"storage": object{"files": files}}})
}

func TestAClusterCompletesTheSpecOfItsNewHosts(t *testing.T) {
	installCA, proxyCA, registryCA := testca.New().PEM(), testca.New().PEM(), testca.New().PEM()
	var chrony bytes.Buffer
	packer := gzip.NewWriter(&chrony)
	_, _ = packer.Write([]byte("pool ntp\n"))
	require.NoError(t, packer.Close())
	c := startCluster(t, "4.20.2",
		withSpec(configAPI, "Proxy", "cluster", object{"httpProxy": "http://proxy", "noProxy": "a, b,a", "trustedCA": object{"name": "proxy-ca"}}),
		withSpec(configAPI, "Image", "cluster", object{"additionalTrustedCA": object{"name": "registry-cas"}}),
		configMap("openshift-config/user-ca-bundle", object{"ca-bundle.crt": installCA}),
		configMap("openshift-config/proxy-ca", object{"ca-bundle.crt": installCA + proxyCA}),
		configMap("openshift-config/registry-cas", object{"a": registryCA, "b": "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----"}),
		withSpec(configAPI, "ImageDigestMirrorSet", "new", object{"imageDigestMirrors": []object{
			{"source": "quay.io/a", "mirrors": []string{"one"}, "mirrorSourcePolicy": "NeverContactSource"},
		}}),
		withSpec("operator.openshift.io/v1alpha1", "ImageContentSourcePolicy", "old", object{"repositoryDigestMirrors": []object{
			{"source": "quay.io/a", "mirrors": []string{"two"}},
		}}),
		withSpec(machineAPI, "MachineConfig", "99-worker-fips", object{"fips": true}),
		withSpec(machineAPI, "MachineConfig", "99-worker-ssh", object{"config": object{"passwd": object{"users": []object{{"sshAuthorizedKeys": []string{"key\n"}}}}}}),
		chronyConfig(object{"source": "data:;base64," + base64.StdEncoding.EncodeToString(chrony.Bytes()), "compression": "gzip"}),
	)
	spec, running, err := c.load()
	require.NoError(t, err)
	assert.Equal(t, site.Cluster{Name: "lab", BaseDomain: "example.com", Namespace: "cluster0", Architecture: "x86_64", FIPS: true}, spec.Cluster)
	assert.Equal(t, site.LiveSystem{SSHKeys: "key", Proxy: ztp.Proxy{HTTPProxy: "http://proxy", NoProxy: "a,b"}}, spec.Live)
	assert.Equal(t, site.Registry{
		PullSecret: spec.Registry.PullSecret, TrustBundle: installCA + proxyCA + registryCA,
		Mirrors: mirror.Rules{{Source: "quay.io/a", Mirrors: []string{"one", "two"}, NeverContactSource: true}},
	}, spec.Registry)
	assert.JSONEq(t, sitetest.PullSecret, string(spec.Registry.PullSecret))
	assert.Equal(t, "worker-0", spec.Hosts[0].Name)
	assert.Zero(t, spec.Install)
	assert.Equal(t, []string{"release-image", "https://api-int.lab.example.com:22623/config/worker", "pool ntp\n"},
		[]string{running.ReleaseImage, running.IgnitionURL, string(running.Chrony)})
	assert.True(t, running.UserManagedNetworking)

	c.files.Set(config.NodesConfigFile, "cpuArchitecture", "arm64").Set(config.NodesConfigFile, "sshKey", "own key")
	spec, _, err = c.load()
	require.NoError(t, err)
	assert.Equal(t, "aarch64 own key", spec.Cluster.Architecture+" "+spec.Live.SSHKeys)
}

func TestAClusterThatCannotTakeNodesIsRefused(t *testing.T) {
	infrastructure := func(platform, url string) object {
		return kubetest.New(configAPI, "Infrastructure", "cluster", object{"status": object{"platform": platform, "apiServerURL": url}})
	}
	for want, prepare := range map[string]func(*runningCluster){
		"4.17 or later":       func(c *runningCluster) { _ = c.Apply(kubetest.Running("lab.example.com", "4.16.9", "", "")...) },
		`platform "AWS"`:      func(c *runningCluster) { _ = c.Apply(infrastructure("AWS", "https://api.a.b")) },
		"apiServerURL":        func(c *runningCluster) { _ = c.Apply(infrastructure("None", "https://192.0.2.1")) },
		"api.lab:6443":        func(c *runningCluster) { _ = c.Apply(infrastructure("None", "https://api.lab:6443")) },
		"has no proxies":      func(c *runningCluster) { c.Delete(withSpec(configAPI, "Proxy", "cluster", nil)) },
		"set cpuArchitecture": func(c *runningCluster) { c.Delete(kubetest.Node("master-0", "master", "")) },
		"read secrets":        func(c *runningCluster) { c.Forbid("secrets") },
		"read machineconfigs": func(c *runningCluster) { c.Forbid("machineconfigs") },
		"chrony.conf":         func(c *runningCluster) { _ = c.Apply(chronyConfig(object{"source": "https://files/chrony.conf"})) },
		"needs platform None": func(c *runningCluster) {
			c.files.Set(config.NodesConfigFile, "cpuArchitecture", "s390x")
			_ = c.Apply(infrastructure("BareMetal", "https://api.a.b"))
		},
	} {
		c := startCluster(t, "4.20.2")
		prepare(c)
		_, _, err := c.load()
		assert.ErrorContains(t, err, want)
	}
}

func TestForbiddenSettingsComeFromTheStoredInstallConfig(t *testing.T) {
	c := startCluster(t, "4.20.2", configMap("kube-system/cluster-config-v1", object{
		"install-config": "{fips: true, sshKey: 'key ', imageContentSources: [{source: quay.io/a, mirrors: [one]}]}",
	}))
	c.Forbid("machineconfigs", "imagedigestmirrorsets", "imagecontentsourcepolicies", "images")
	spec, _, err := c.load()
	require.NoError(t, err)
	assert.True(t, spec.Cluster.FIPS)
	assert.Equal(t, "key", spec.Live.SSHKeys)
	assert.Equal(t, mirror.Rules{{Source: "quay.io/a", Mirrors: []string{"one"}}}, spec.Registry.Mirrors)
	assert.Regexp(t, `day of the install, since [^;\n]*99-worker-fips\n`, c.log.String())
	assert.Contains(t, c.log.String(), "no time servers")
	assert.Contains(t, c.log.String(), "may lack a CA")
}

func TestTheOSStreamIsTheWorkers(t *testing.T) {
	upgraded := kubetest.New(configAPI, "ClusterVersion", "version", object{"status": object{
		"desired": object{"version": "5.0.1"}, "history": []object{{"version": "5.0.1"}, {"version": "4.22.3"}},
	}})
	byDefault := kubetest.New(machineAPI, "OSImageStream", "cluster", object{"status": object{"defaultStream": "rhel-10"}})
	pool := func(name string) object {
		return withSpec(machineAPI, "MachineConfigPool", "worker", object{"osImageStream": object{"name": name}})
	}
	for name, test := range map[string]struct {
		objects []object
		want    string
	}{
		"a new cluster":      {nil, "rhel-10"},
		"an upgraded one":    {[]object{upgraded}, "rhel-9"},
		"its default":        {[]object{upgraded, byDefault}, "rhel-10"},
		"the pool's":         {[]object{byDefault, pool("rhel-9")}, "rhel-9"},
		"one we do not know": {[]object{pool("rhel-11")}, ""},
	} {
		spec, _, err := startCluster(t, "5.0.1", test.objects...).load()
		require.NoError(t, err)
		assert.Equal(t, test.want, spec.Cluster.OSImageStream, name)
	}
}
