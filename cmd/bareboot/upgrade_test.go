package main

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/logfile"
	"github.com/bareboot/bareboot/internal/testutil/bundletest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
	"github.com/bareboot/bareboot/internal/testutil/upgradetest"
	"github.com/bareboot/bareboot/internal/workflow/upgrade"
)

// grantUpgrade gives the limited user the roles of the manual, and nothing else.
func (api runningAPI) grantUpgrade(t testing.TB) {
	manual, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "upgrading.md"))
	require.NoError(t, err)
	_, text, _ := strings.Cut(string(manual), "```yaml\n")
	text, _, _ = strings.Cut(text, "```")
	for _, role := range parseYAML(t, text) {
		kind, metadata := role["kind"].(string), role["metadata"].(object)
		require.NoError(t, api.Apply(role, object{
			"apiVersion": role["apiVersion"], "kind": kind + "Binding", "metadata": metadata,
			"roleRef":  object{"kind": kind, "name": metadata["name"], "apiGroup": "rbac.authorization.k8s.io"},
			"subjects": []object{{"kind": "User", "name": kubetest.Limited}},
		}))
	}
}

// installedFrom returns the cluster that an air-gapped site has installed, with the mirrors, the CA and the login of its image.
func installedFrom(g *airGap, api runningAPI) *upgradetest.Cluster {
	g.build()
	g.ok("agent create site-files")
	stored, err := assetdir.ReadRegistry(g.dir)
	require.NoError(g.t, err)
	admin, err := kube.Open(api.kubeconfig(g.t, kubetest.Root))
	require.NoError(g.t, err)
	cluster := &upgradetest.Cluster{
		API: api, Admin: admin, Source: g.source, Nodes: map[string][]string{"master": {"master-0", "master-1", "master-2"}, "worker": {"w0", "w1"}},
	}
	cluster.Install(g.t, rackCluster, "4.20.2", releasetest.ReleaseSource+"@"+g.pushed.Digest, pullsecret.Of(g.registry(), stored.User, stored.Password))
	cluster.Apply(parseYAML(g.t, g.read("site-files/cluster-resources.yaml"))[0],
		kubetest.New("v1", "ConfigMap", "openshift-config/user-ca-bundle", object{"data": object{"ca-bundle.crt": stored.CA.Certificate}}))
	return cluster
}

func TestAnUpgradeFromABundleUnderTheDocumentedRoles(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "kube-apiserver")
	testenv.Program(t, "etcd")
	upgradeFromABundle(t, startAPI(t))
}

func TestAnUpgradeFromABundleOnTheStandin(t *testing.T) {
	t.Parallel()
	standin, kubeconfig := kubetest.Start(t)
	upgradeFromABundle(t, runningAPI{apiServer: standin, adminKubeconfig: kubeconfig})
}

// upgradeFromABundle goes through refusals, an interrupt, an outage and a slow pool, and then adds a node.
func upgradeFromABundle(t *testing.T, api runningAPI) {
	g := newAirGap(newSite(t, "three-node"))
	g.create("--release", "4.20.2").exits(0)
	cluster := installedFrom(g, api)
	api.grantUpgrade(t)
	const gate = "ack-4.20-sigstore-in-4.21"
	cluster.Merge(upgradetest.Managed, "admin-gates", object{"data": object{gate: "Mirror the sigstore signatures first."}})
	server, err := url.Parse(cluster.Admin.Server)
	require.NoError(t, err)
	relay := kubetest.StartRelay(t, server.Host)
	plain := fmt.Sprintf("cluster upgrade --release 4.21 --kubeconfig %s --server %s", api.kubeconfig(t, kubetest.Limited), relay.URL)
	line := plain + " --acknowledge " + gate

	g.run("cluster upgrade").exits(1).says("name the one to upgrade to, as in --release 4.20.5")
	g.run(line).exits(1).says("lacks release 4.21", "bareboot bundle create", "run `bareboot site serve` on "+g.server, "nothing was changed")
	g.start("site serve").await("Serving until")
	target := g.source.Push(releasetest.Release{Version: "4.21.1", Previous: []string{"4.20.2"}, Mirrored: true})
	g.create("--release", "4.21.1").exits(0)
	g.source.Close()
	g.run(plain+" --yes").exits(1).says("Mirror the sigstore signatures first.", "use --acknowledge "+gate)
	g.run(line).exits(1).says("pass --yes", "cluster-backup.sh")
	var planned upgrade.Result
	g.ok(line + " --dry-run -o json").decode(&planned)
	assert.Equal(t, []any{"4.20.2", "4.21.1", upgrade.Unchanged, 4}, []any{planned.From, planned.To, planned.State, len(planned.Changes)})
	manifest := filepath.Join(g.bundle, "blobs", strings.Replace(target.Digest, ":", "/", 1))
	whole, err := os.ReadFile(manifest)
	require.NoError(t, err)
	bundletest.FlipByte(t, manifest)
	g.run(line + " --yes").exits(1).says("is damaged")
	require.NoError(t, os.WriteFile(manifest, whole, 0o600))
	assert.Nil(t, cluster.DesiredUpdate())
	assert.Nil(t, cluster.Get(upgradetest.Config, "admin-acks", "data"))

	before := g.files()
	first, keys := g.startOnTerminal(line)
	first.await("Back etcd up first")
	fmt.Fprintln(keys, "y")
	first.await("Asked for release 4.21.1")
	require.True(t, cluster.Sync())
	first.await("Operators: 0 of 3 upgraded")
	require.NoError(t, first.Signal(os.Interrupt))
	first.finish().exits(exitInterrupt).says("the cluster goes on with the upgrade")
	g.ok(line + " --dry-run").says("Pool worker: 0 of 2 nodes upgraded")

	second := g.start(line)
	second.await("Pool worker: 0 of 2")
	relay.SetDown(true)
	second.await("Waiting for the API")
	cluster.UpgradeOperators()
	cluster.UpgradeNodes("master", 3)
	cluster.UpgradeNodes("worker", 1)
	cluster.Complete()
	cluster.Annotate("w1", map[string]string{"state": "Degraded", "reason": "failed to drain node"})
	relay.SetDown(false)
	second.await("Node w1 is stuck: failed to drain node")
	second.await("Control plane: upgraded")
	cluster.UpgradeNodes("worker", 2)
	second.finish().exits(0).says("Resumed MachineHealthCheck workers", "Cluster "+rackCluster+" runs 4.21.1.", "release.lock keeps its release")
	assert.Equal(t, before, g.files())
	stored, _ := assetdir.ReadRegistry(g.dir)
	assert.NotContains(t, g.read(logfile.Current), stored.Password)

	g.write("nodes-config.yaml", nodesConfig("worker-9 127.0.0.9"))
	g.ok("node-image create --kubeconfig " + api.kubeconfig(t, kubetest.Root)).says("Release 4.21.1")
	assert.Contains(t, g.systemOf(nodeISO).files["/etc/bareboot/service.env"], target.Digest)
	assert.Equal(t, before["release.lock"], g.read("release.lock"))
	emptySite(t).ok("cluster upgrade --release 4.21.1 --kubeconfig " + api.kubeconfig(t, kubetest.Limited)).says("runs 4.21.1.")
}
