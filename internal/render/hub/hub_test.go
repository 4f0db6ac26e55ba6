package hub_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/render"
	"github.com/bareboot/bareboot/internal/render/hub"
	"github.com/bareboot/bareboot/internal/render/manifests"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/pkg/config"
)

type object = map[string]any

const bmcs = `defaults: {username: admin, password: bmc-password}
hosts:
  - {hostname: master-0, address: "https://127.0.0.1:1/redfish/v1/Systems/System.Embedded.1"}
  - {hostname: master-1, address: "https://127.0.0.1:2"}
`

func renderHub(s site.Site) (files render.Files, warnings string, err error) {
	endpointOf := func(bmc config.BMCHost) (redfish.Endpoint, error) {
		return redfish.NewEndpoint(bmc, ".", func(string) string { return "" })
	}
	files, err = hub.Files(s, endpointOf, func(format string, args ...any) { warnings += fmt.Sprintf(format, args...) + "\n" })
	return files, warnings, err
}

func TestHostsBecomeBareMetalHostsAndSecretsStayOutOfGit(t *testing.T) {
	files, warnings, err := renderHub(sitetest.New(t).With(config.BMCFile, bmcs).
		With("openshift/key.yaml", "{apiVersion: v1, kind: Secret}").
		Set(config.AgentConfigFile, "hosts.2.bmc", object{"address": "ipmi://127.0.0.1", "username": "u", "password": "ipmi-password"}).
		Site("4.20.2"))
	require.NoError(t, err)

	hosts := string(files["baremetalhosts.yaml"].Data)
	assert.Equal(t, 2, strings.Count(hosts, "kind: BareMetalHost"))
	for _, line := range []string{
		"address: idrac-virtualmedia://127.0.0.1:1/", "bootMACAddress: 52:54:00:aa:00:00", "serialNumber: S0", "credentialsName: master-1-bmc",
		"bmac.agent-install.openshift.io/role: master", "namespace: lab",
	} {
		assert.Contains(t, hosts, line)
	}
	assert.Contains(t, warnings, "master-1: the BMC's address has no system path")
	assert.Contains(t, warnings, "master-2 has no Redfish BMC")

	assert.Contains(t, string(files["secrets/bmc-secrets.yaml"].Data), "password: bmc-password")
	assert.Contains(t, files, "secrets/extra-manifest-0.yaml")
	for name, file := range files {
		assert.NotContains(t, string(file.Data), "ipmi-password", name)
		assert.Equal(t, strings.HasPrefix(name, "secrets/"), file.Mode == 0o600, name)
		if name != ".gitignore" && name != "kustomization.yaml" {
			assert.Contains(t, string(files["kustomization.yaml"].Data), "- "+name+"\n")
		}
	}
	assert.Equal(t, "/secrets/\n", string(files[".gitignore"].Data))
}

func TestWhatIsNotCarriedOverIsNamedAndTheSiteIsUnchanged(t *testing.T) {
	inputs := sitetest.New(t).
		Set(config.InstallConfigFile, "imageDigestSources", []object{{"source": "quay.io/a", "mirrors": []string{"mirror.example.com/a"}}}).
		Set(config.AgentConfigFile, "hosts.0.bmc", object{"address": "redfish://127.0.0.1:1/redfish/v1/Systems/1", "username": "u", "password": "p"}).
		Set(config.SettingsFile, "kernelArguments", []string{"nosmt"})
	generated, err := manifests.Files(inputs.Site("4.20.2"))
	require.NoError(t, err)
	for name, file := range generated {
		inputs.With(name, string(file.Data))
	}
	_, warnings, err := renderHub(inputs.Site("4.20.2"))
	require.NoError(t, err)
	assert.NotContains(t, warnings, "operators.yaml")

	s := inputs.With("cluster-manifests/operators.yaml", "- name: lvm\n").Site("4.20.2")
	files, warnings, err := renderHub(s)
	require.NoError(t, err)
	assert.Contains(t, warnings, "operators.yaml is not carried over")
	assert.Contains(t, warnings, "hub-manifests/mirrors.yaml")
	assert.Contains(t, string(files["mirrors.yaml"].Data), "mirror.example.com/a")
	assert.Contains(t, string(files["infraenv.yaml"].Data), "value: nosmt")
	assert.Equal(t, inputs.Site("4.20.2"), s)
}

func TestABMCWithoutItsPasswordFails(t *testing.T) {
	_, _, err := renderHub(sitetest.New(t).With(config.BMCFile, strings.Replace(bmcs, "password: bmc-password", "passwordEnv: BMC_PASSWORD", 1)).Site("4.20.2"))
	assert.ErrorContains(t, err, "master-0")
	assert.ErrorContains(t, err, "BMC_PASSWORD")
}
