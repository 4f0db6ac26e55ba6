package install_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/install"
	"github.com/bareboot/bareboot/pkg/config"
)

func TestMain(m *testing.M) {
	sitetest.BlockNetwork()
	m.Run()
}

// directory is an asset directory, and the log of what ran in it.
type directory struct {
	workflow.Options
	t   *testing.T
	log *sitetest.Log
}

var sharedIdentity = sync.OnceValues(identity.New)

// newDirectory starts from one identity, since making keys is slow.
func newDirectory(t *testing.T, files sitetest.Files) directory {
	log := &sitetest.Log{}
	d := directory{workflow.Options{Dir: files.Dir(), Logger: log.Logger(), CacheDir: t.TempDir()}, t, log}
	id, err := sharedIdentity()
	require.NoError(t, err)
	d.editState(func(state *assetdir.State) { state.Identity = id })
	return d
}

func (d directory) editState(edit func(*assetdir.State)) {
	require.NoError(d.t, assetdir.Update(d.t.Context(), d.Dir, func(state *assetdir.State) error {
		edit(state)
		return nil
	}))
}

func (d directory) state() assetdir.State {
	state, err := assetdir.ReadState(d.Dir)
	require.NoError(d.t, err)
	return state
}

func (d directory) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(d.Dir, name))
	return string(content)
}

func (d directory) replace(name, old, replacement string) {
	require.Contains(d.t, d.read(name), old)
	require.NoError(d.t, os.WriteFile(filepath.Join(d.Dir, name), []byte(strings.ReplaceAll(d.read(name), old, replacement)), 0o600))
}

// create returns the names of the files that it wrote.
func (d directory) create(create func(context.Context, workflow.Options) ([]string, error)) string {
	d.t.Helper()
	paths, err := create(d.t.Context(), d.Options)
	require.NoError(d.t, err)
	return strings.ReplaceAll(strings.Join(paths, " "), d.Dir+string(filepath.Separator), "")
}

func TestEveryMediumRecordsTheInstall(t *testing.T) {
	t.Parallel()
	for want, create := range map[string]func(context.Context, workflow.Options) ([]string, error){
		"agent.x86_64.iso": install.CreateImage, "agent.x86_64-vmlinuz": install.CreatePXEFiles, "agentconfig.noarch.iso": install.CreateConfigImage,
	} {
		d := newDirectory(t, sitetest.New(t))
		assert.Contains(t, d.create(create), want)
		state := d.state()
		recorded, _ := json.Marshal(state.Install)
		assert.JSONEq(t, `{"clusterName": "lab", "version": "4.20.2", "rendezvousIP": "127.0.113.20", "hostCount": 3, "hosts": [
			{"name": "master-0", "role": "master", "macs": ["52:54:00:aa:00:00"], "addresses": ["127.0.113.20"]},
			{"name": "master-1", "macs": ["52:54:00:aa:00:01"]}, {"name": "master-2", "macs": ["52:54:00:aa:00:02"]}],
			"diskHints": {"52:54:00:aa:00:00": {"serialNumber": "S0"}}, "apiVIPs": ["127.0.113.5"]}`, string(recorded))
		assert.Equal(t, "127.0.113.20", d.read("rendezvousIP"))
		assert.Equal(t, state.Identity.KubeadminPassword, d.read(assetdir.PasswordFile))
		assert.Contains(t, d.read(assetdir.KubeconfigFile), "https://api.lab.example.com:6443")
	}
}

func TestAnIdentityStaysWithItsCluster(t *testing.T) {
	t.Parallel()
	d := newDirectory(t, sitetest.New(t))
	assert.Contains(t, d.create(install.CreateCertificates), filepath.Join("tls", "admin-kubeconfig-signer.key"))
	d.create(install.CreateImage)
	first := d.state().Identity
	assert.Equal(t, first.APISigner(), d.read("tls/kube-apiserver-lb-signer.crt"))

	d.replace(config.InstallConfigFile, "name: lab", "name: copy")
	_, err := install.CreateImage(t.Context(), d.Options)
	require.ErrorContains(t, err, "belongs to cluster lab.example.com, not copy.example.com")
	assert.Equal(t, first, d.state().Identity)

	d.editState(func(state *assetdir.State) { state.Rollout.HasBegun = true })
	d.NewIdentity = true
	d.create(install.CreateImage)
	state := d.state()
	assert.NotEqual(t, first.InfraEnvID, state.Identity.InfraEnvID)
	assert.Zero(t, state.Rollout)
	assert.Equal(t, []assetdir.FormerCluster{{Name: "lab.example.com", Hosts: state.Install.Hosts}}, state.Former)
}

func TestGeneratedManifestsFollowTheConfigsUntilTheyAreEdited(t *testing.T) {
	t.Parallel()
	const networks = "cluster-manifests/nmstateconfig.yaml"
	d := newDirectory(t, sitetest.New(t))
	assert.Contains(t, d.create(install.CreateClusterManifests), filepath.FromSlash(networks))
	d.replace(config.AgentConfigFile, "127.0.113.1]", "127.0.113.2]")
	d.create(install.CreateImage)
	assert.Contains(t, d.read(networks), "- 127.0.113.2\n")

	d.replace(networks, "- 127.0.113.2\n", "- 127.0.113.3 # mine\n")
	assert.Empty(t, d.create(install.CreateClusterManifests))
	assert.Contains(t, d.read(networks), "# mine")

	assert.Equal(t, "unconfigured-agent.ign", d.create(install.CreateUnconfiguredIgnition))
	assert.Contains(t, d.read("unconfigured-agent.ign"), "host0/eno1.nmconnection")
	assert.NotContains(t, d.read("unconfigured-agent.ign"), "signer")
}

func TestTheTemplateNeverReplacesAConfig(t *testing.T) {
	t.Parallel()
	d := directory{Options: workflow.Options{Dir: t.TempDir()}, t: t}
	assert.Equal(t, config.AgentConfigFile, d.create(install.CreateAgentConfigTemplate))
	d.replace(config.AgentConfigFile, "apiVersion", "mine")
	_, err := install.CreateAgentConfigTemplate(t.Context(), d.Options)
	require.ErrorAs(t, err, new(*config.Error))
	assert.Contains(t, d.read(config.AgentConfigFile), "mine")
}
