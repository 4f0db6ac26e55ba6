package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

// files is an asset directory: the text of each file, by path.
type files map[string]string

func (f files) fs() fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, text := range f {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return fsys
}

func (f files) dir(t *testing.T) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, f.fs()))
	return dir
}

const emptyIgnition = `{"ignition": {"version": "3.2.0"}}`

func TestLoadFSEqualsLoad(t *testing.T) {
	site := files{
		config.InstallConfigFile: "\ufeff" + example(t, config.InstallConfigFile),
		config.AgentConfigFile:   example(t, config.AgentConfigFile) + "misspelt: 1\n",
		config.NodesConfigFile:   hostList(listed, "4"),
		config.BMCFile:           "defaults: {username: a, password: b}\n" + hostList(byMAC, "4"),
		config.SettingsFile:      "ignition: ./extra/../live.ign",
		"live.ign":               emptyIgnition,
		"openshift/a.yaml":       "apiVersion: v1\nkind: Namespace",
		"openshift/.swap":        "hidden",
		"openshift/big.yaml":     strings.Repeat("#", 8<<20+1),
		"mirror/idms.yaml":       "spec: {imageDigestMirrors: [{source: quay.io/a, mirrors: [mirror.example.com/a]}]}",
	}
	dir, sources := site.dir(t), config.Sources{Manifests: true, MirrorFiles: true}
	loaded := config.LoadFS(site.fs(), sources)
	assert.Equal(t, config.Load(dir, sources), loaded)
	assert.Equal(t, "compact", loaded.Install.Metadata.Name)
	assert.Len(t, loaded.ExtraManifests, 1)
	assert.Len(t, loaded.Install.ImageDigestSources, 1)
	assert.NotEmpty(t, loaded.Settings.IgnitionConfig)
	assert.Contains(t, loaded.Validate(version.Version{}).String(), "openshift/big.yaml: error: the file is over the limit of 8 MiB")

	nodes := config.LoadNodesFS(site.fs(), config.SingleNode{})
	assert.Equal(t, config.LoadNodes(dir, config.SingleNode{}), nodes)
	assert.Equal(t, "bmc-4", nodes.Servers()[0].Controller.Address)
}

func TestOnlyADirectoryCanBeLeft(t *testing.T) {
	parent := files{"live.ign": emptyIgnition, "site/" + config.NodesConfigFile: hostList(listed, "4")}.dir(t)
	dir := filepath.Join(parent, "site")
	for _, path := range []string{"../live.ign", filepath.Join(parent, "live.ign")} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, config.SettingsFile), []byte("ignition: "+path), 0o600))
		loaded := config.LoadNodes(dir, config.SingleNode{})
		assert.Empty(t, loaded.Validate(version.Version{}))
		assert.NotEmpty(t, loaded.Settings.IgnitionConfig)

		loaded = config.LoadNodesFS(os.DirFS(dir), config.SingleNode{})
		assert.Equal(t, `bareboot.yaml:1:11: error: ignition: "`+path+`" is outside the file system that the config was loaded from; `+
			"put the file inside it, and use a path relative to its root", loaded.Validate(version.Version{}).String())
		assert.Empty(t, loaded.Settings.IgnitionConfig)
	}
}
