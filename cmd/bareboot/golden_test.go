package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/data"
	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
)

// The golden files hold what reaches the hosts, decoded, for the inputs in testdata/golden.
// `go test ./cmd/bareboot -run Golden -update` rewrites them.

func TestGoldenInstall(t *testing.T) {
	t.Parallel()
	g := newGolden(t)
	g.build("agent create image")
	g.addISO(agentISO)
	g.build("agent create pxe-files")
	g.addInitramfs("boot-artifacts/agent.x86_64-initrd.img")
	g.add("boot-artifacts/agent.x86_64.ipxe", g.read("boot-artifacts/agent.x86_64.ipxe"))
	g.compare("install")
}

func TestGoldenInstallFromManifests(t *testing.T) {
	t.Parallel()
	g := newGolden(t)
	g.ok("agent create cluster-manifests")
	g.set("cluster-manifests/infraenv.yaml", "spec.kernelArguments", []object{{"operation": "append", "value": "nosmt"}})
	g.set("cluster-manifests/infraenv.yaml", "spec.additionalNTPSources", []string{"edited.example.com"})
	g.replace("cluster-manifests/nmstateconfig.yaml", "192.0.2.21", "192.0.2.22")
	g.write("cluster-manifests/operators.yaml", "- name: lvm\n")
	g.build("agent create image")
	g.addISO(agentISO)
	g.compare("install-from-manifests")
}

func TestGoldenAppliance(t *testing.T) {
	t.Parallel()
	g := newGolden(t)
	g.ok("agent create cluster-manifests")
	g.ok("agent create unconfigured-ignition")
	g.addIgnition([]byte(g.read("unconfigured-agent.ign")))
	g.ok("agent create config-image")
	g.addFiles("config image: ", g.systemOf("agentconfig.noarch.iso").files)
	g.compare("appliance")
}

func TestGoldenAddedNodes(t *testing.T) {
	t.Parallel()
	g := newGolden(t)
	create := "node-image create --kubeconfig " + g.serveCluster()
	g.build(create)
	g.addISO("node.x86_64.iso")
	g.build(create + " --pxe")
	g.addInitramfs("node.x86_64-initrd.img")
	g.compare("add-nodes")
}

func TestGoldenExports(t *testing.T) {
	t.Parallel()
	g := newGolden(t)
	g.ok("agent create cluster-manifests")
	g.ok("agent create hub-manifests")
	g.ok("agent create site-files")
	files := g.files()
	maps.DeleteFunc(files, func(name, _ string) bool {
		directory, _, _ := strings.Cut(name, "/")
		return !slices.Contains([]string{"cluster-manifests", "mirror", "hub-manifests", "site-files"}, directory)
	})
	g.addFiles("", files)
	g.compare("exports")
}

// golden collects the outputs of one asset directory.
type golden struct {
	*site
	archive txtar.Archive
	// shorten replaces keys and tokens, which nobody can read, by their names.
	shorten *strings.Replacer
}

func newGolden(t *testing.T) *golden {
	s := emptySite(t)
	inputs, err := txtar.ParseFile("testdata/golden/inputs.txtar")
	require.NoError(t, err)
	require.NoError(t, txtar.Write(inputs, s.dir))
	for to, from := range map[string]string{assetdir.StateFile: "dot-bareboot/state.json", release.LockFile: release.LockFile} {
		text, err := os.ReadFile("testdata/format-1/assets/" + from)
		require.NoError(t, err)
		s.write(to, string(text))
	}
	state, err := assetdir.ReadState(s.dir)
	require.NoError(t, err)
	id := state.Identity
	pairs := []string{
		id.Tokens.User, "<user token>", id.Tokens.Agent, "<agent token>", id.Tokens.PublicKey, "<token key>",
		id.KubeadminHash, "<kubeadmin hash>",
	}
	for name, content := range id.SignerFiles() {
		pairs = append(pairs, string(content), "<"+name+">\n")
	}
	return &golden{site: s, shorten: strings.NewReplacer(pairs...)}
}

func (g *golden) build(line string) { g.ok(line, "--base-iso", baseISO(g.t, "x86_64")) }

func (g *golden) add(name, content string) {
	if !strings.HasSuffix(content, "\n") {
		content += "<no newline>\n"
	}
	g.archive.Files = append(g.archive.Files, txtar.File{Name: name, Data: []byte(g.shorten.Replace(content))})
}

func (g *golden) addFiles(prefix string, files map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		g.add(prefix+name, unlessStatic(name, files[name]))
	}
}

// unlessStatic names a script or unit that is copied from data/, so that an edit there changes no golden file.
func unlessStatic(name, content string) string {
	for directory, tree := range map[string]fs.FS{"host": data.Host, "initramfs": data.Initramfs} {
		source := path.Join(directory, name)
		if static, err := fs.ReadFile(tree, source); err == nil && string(static) == content {
			return "<data/" + source + ">\n"
		}
	}
	return content
}

func (g *golden) addISO(name string) {
	image := g.openISO(name)
	arguments, err := image.KernelArgs()
	require.NoError(g.t, err)
	g.add("kernel arguments", strings.Join(arguments, "\n")+"\n")
	config, err := image.Ignition()
	require.NoError(g.t, err)
	g.addIgnition(config)
}

// addIgnition adds the config without its contents, and then each unit and file.
func (g *golden) addIgnition(text []byte) {
	booted := parseSystem(g.t, text)
	outline := booted.Config
	outline.Storage.Files, outline.Systemd.Units = nil, nil
	rest, err := json.MarshalIndent(outline, "", "  ")
	require.NoError(g.t, err)
	g.add("config.ign", string(rest)+"\n")
	for _, unit := range booted.Systemd.Units {
		content := "<the OS's>\n"
		if unit.Contents != nil {
			content = unlessStatic("etc/systemd/system/"+unit.Name, *unit.Contents)
		}
		g.add(fmt.Sprintf("unit %s enabled=%t", unit.Name, booted.isEnabled(unit.Name)), content)
	}
	for _, file := range booted.Storage.Files {
		require.True(g.t, *file.Overwrite, file.Path)
		g.add(fmt.Sprintf("%s %04o", file.Path, *file.Mode), unlessStatic(file.Path, booted.files[file.Path]))
	}
}

func (g *golden) addInitramfs(name string) {
	files := map[string]string{}
	for member, content := range unpackLast(g.t, g.read(name)) {
		if member != "config.ign" {
			files[member] = string(content)
		}
	}
	g.addFiles("initramfs: ", files)
}

func (g *golden) compare(name string) {
	file, actual := filepath.Join("testdata", "golden", name+".txtar"), txtar.Format(&g.archive)
	if *update {
		require.NoError(g.t, os.WriteFile(file, actual, 0o644))
	}
	expected, err := os.ReadFile(file)
	require.NoError(g.t, err)
	assert.Equal(g.t, string(expected), string(actual))
}

// serveCluster starts the cluster that nodes are added to, fixes their tokens, and returns a kubeconfig.
func (g *golden) serveCluster() string {
	const clusterID, configAPI = "4c1b7a5e-7d0e-4b53-9a54-0d2f6c1e8a90", "config.openshift.io/v1"
	require.NoError(g.t, assetdir.Update(g.t.Context(), g.dir, func(state *assetdir.State) error {
		state.Nodes = assetdir.Nodes{ClusterID: clusterID, InfraEnvID: state.Identity.InfraEnvID, Tokens: state.Identity.Tokens}
		state.Nodes.Version = state.Install.Version
		state.Nodes.Tokens.Expiry = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
		return nil
	}))
	lock, err := release.ReadLock(g.path(release.LockFile))
	require.NoError(g.t, err)
	ca := parseYAML(g.t, g.read("install-config.yaml"))[0]["additionalTrustBundle"]
	userData := `{"ignition": {"config": {"merge": [{"source": "https://192.0.2.5:22623/config/worker"}]},
		"security": {"tls": {"certificateAuthorities": [{"source": "data:text/plain;base64,Q0E="}]}}}}`
	machineConfig := func(name string, spec object) object {
		return kubetest.New("machineconfiguration.openshift.io/v1", "MachineConfig", name, object{"spec": spec})
	}
	objects := append(kubetest.Running("running.example.com", "4.20.2", lock.Image, ""),
		kubetest.New("v1", "Secret", "openshift-config/pull-secret", object{"data": object{
			".dockerconfigjson": []byte(`{"auths":{"mirror.example.com":{"auth":"dXNlcjpwYXNzd29yZA=="}}}`),
		}}),
		kubetest.New("v1", "Secret", "openshift-machine-api/worker-user-data-managed", object{"data": object{"userData": []byte(userData)}}),
		kubetest.New("v1", "ConfigMap", "openshift-config/user-ca-bundle", object{"data": object{"ca-bundle.crt": ca}}),
		kubetest.New(configAPI, "Proxy", "cluster", object{"spec": object{"httpProxy": "http://proxy.example.com:3128", "noProxy": "a.example"}}),
		kubetest.New(configAPI, "ImageDigestMirrorSet", "release", object{"spec": object{"imageDigestMirrors": []object{
			{"source": "quay.io/openshift-release-dev", "mirrors": []string{"mirror.example.com/ocp"}, "mirrorSourcePolicy": "NeverContactSource"},
		}}}),
		machineConfig("99-worker-fips", object{"fips": true}),
		machineConfig("99-worker-ssh", object{"config": object{"passwd": object{"users": []object{{"sshAuthorizedKeys": []string{"ssh-ed25519 AAAA w"}}}}}}),
		machineConfig("50-workers-chrony-configuration", object{"config": object{"storage": object{"files": []object{
			{"path": "/etc/chrony.conf", "contents": object{"source": "data:,pool%20ntp.example.com%0A"}},
		}}}}),
	)

	admin, err := identity.New()
	require.NoError(g.t, err)
	serverCA, err := admin.Signers["kube-apiserver-lb-signer"].TLS()
	require.NoError(g.t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(g.t, err)
	signers := kubetest.Signers{Server: serverCA, Admin: admin.Signers["admin-kubeconfig-signer"].Certificate}
	api := kubetest.ServeStandin(listener, signers, "127.0.0.1")
	g.t.Cleanup(func() { api.Close() })
	require.NoError(g.t, api.Apply(objects...))
	kubeconfig, err := admin.Kubeconfig("running", "")
	require.NoError(g.t, err)
	g.write("kubeconfig", strings.ReplaceAll(string(kubeconfig), "api.:6443", listener.Addr().String()))
	return "kubeconfig"
}
