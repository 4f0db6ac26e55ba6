package main

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/testca"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

// stores is a fleet of single nodes, each with a fake BMC. All its addresses are on loopback.
type stores struct {
	*site
	byName map[string]*store
}

type store struct {
	builtSite
	name, mac, bmcURL string
	bmc               *bmctest.BMC
}

func newStores(t testing.TB, names ...string) stores {
	f := stores{emptySite(t), map[string]*store{}}
	f.useRelease("4.20.2")
	files, err := testenv.Example("single-node")
	require.NoError(t, err)
	for i, name := range names {
		s := &store{name: name, mac: fmt.Sprintf("52:54:00:00:0f:%02x", i)}
		s.builtSite = builtSite{site: &site{t: t, dir: f.path(name), cache: f.cache}, rendezvous: assistedtest.Address()}
		s.api, s.bmc = s.rendezvous+":6443", bmctest.Plain("SN-"+name, s.mac)
		s.bmcURL = serveBMC(t, s.bmc)
		require.NoError(t, os.CopyFS(s.dir, files))
		s.write("bareboot.yaml", "extends: ../bareboot.yaml\n")
		s.set("install-config.yaml", "metadata.name", name)
		s.set("install-config.yaml", "networking.machineNetwork", []object{{"cidr": "127.0.0.0/8"}})
		s.write("agent-config.yaml", fmt.Sprintf(
			"apiVersion: v1beta1\nrendezvousIP: %s\nhosts:\n- hostname: node\n  interfaces: [{name: eth0, macAddress: %q}]\n", s.rendezvous, s.mac))
		s.set("bmc.yaml", "hosts", []object{{"hostname": "node", "address": s.bmcURL, "username": bmctest.Username, "password": bmctest.Password}})
		f.byName[name] = s
	}
	f.env = []string{"HTTPS_PROXY=" + tunnelBy(t, func(host string) string {
		if s := f.byName[strings.TrimSuffix(strings.TrimPrefix(host, "api."), ".example.com")]; s != nil {
			return s.api
		}
		return "127.0.0.1:1"
	})}
	return f
}

// finishInstall starts the API of the store's installed cluster.
func (s *store) finishInstall() *kubetest.Standin {
	listener, err := net.Listen("tcp", s.api)
	require.NoError(s.t, err)
	cluster := s.name + ".example.com"
	api := kubetest.ServeStandin(listener, s.signers(), "api."+cluster)
	s.t.Cleanup(func() { api.Close() })
	require.NoError(s.t, api.Apply(append(kubetest.Installed(cluster, testca.New().PEM()), kubetest.Node("node", "master", s.rendezvous))...))
	return api
}

func (f stores) bootCounts() map[string]int {
	counts := map[string]int{}
	for name, s := range f.byName {
		counts[name] = len(s.bmc.State().Boots)
	}
	return counts
}

func (r result) rows() map[string]siteRow {
	r.t.Helper()
	var document struct{ Sites []siteRow }
	r.decode(&document)
	rows := map[string]siteRow{}
	for _, row := range document.Sites {
		rows[row.Site] = row
	}
	return rows
}

func (r result) results() map[string]string {
	r.t.Helper()
	results := map[string]string{}
	for name, row := range r.rows() {
		results[name] = row.Result
	}
	return results
}

func TestFleetValidateGoesOnPastABrokenSite(t *testing.T) {
	t.Parallel()
	f := newStores(t, "a", "b", "c")
	f.write("notes/README", "not a site")
	f.ok("fleet validate --strict").says("a     a.example.com  valid").omits("notes")

	f.byName["b"].replace("agent-config.yaml", "hostname", "hostnme")
	require.NoError(t, os.Remove(f.path("c/install-config.yaml")))
	f.run("fleet validate").exits(1).says("b/agent-config.yaml:4:3: error: hosts[0].hostnme", "2 of 3 sites failed: b, c", "--dir b")
	assert.Equal(t, map[string]string{"a": "valid", "b": "failed", "c": "failed"}, f.run("fleet validate -o json").exits(1).results())
	assert.Equal(t, map[string]string{"a": "valid"}, f.ok("fleet validate -o json a/").results())

	f.run("fleet validate d").exits(1).says(`no site is named "d"`, "a, b, c")
	f.run("fleet validate --parallel 0").exits(1).says("--parallel is 0")
	f.run("fleet validate --dir a").exits(1).says("a is one site")
	f.run("fleet validate --dir notes").exits(1).says("bareboot init")

	f.set("bareboot.yaml", "relaese", "4.20.2")
	assert.Equal(t, 1, strings.Count(f.run("fleet validate").exits(1).stdout, "bareboot.yaml:1:1: error: relaese"))
}

func TestFleetChecksSitesAgainstEachOther(t *testing.T) {
	t.Parallel()
	const system = "/redfish/v1/Systems/"
	setBMC := func(s *store, address string) { s.set("bmc.yaml", "hosts.0.address", address) }
	wasBooted := func(s *store, mac string) {
		s.editState(func(state *assetdir.State) {
			state.Rollout.Records = map[string]assetdir.Record{mac: {Host: assetdir.HostID{MACs: []string{mac}}, State: assetdir.Rebooted}}
		})
	}
	wasFormer := func(s *store, cluster, mac string) {
		s.editState(func(state *assetdir.State) {
			state.Former = []assetdir.FormerCluster{{Name: cluster, Hosts: []assetdir.HostID{{MACs: []string{mac}}}}}
		})
	}
	for name, each := range map[string]struct {
		edit func(a, b *store)
		// want is in the output of validating b alone, or with both is in that of validating a and b.
		want, check string
		both        bool
		code        int
	}{
		"a MAC in another spelling": {
			edit: func(a, b *store) {
				b.replace("agent-config.yaml", b.mac, strings.ToUpper(strings.ReplaceAll(a.mac, ":", "-")))
			},
			want: "b/agent-config.yaml:4:3: error: hosts[0]: MAC 52:54:00:00:0f:00 of node is also in site a", code: 1,
		},
		"a MAC of a site that has an error": {
			edit: func(a, b *store) {
				b.replace("agent-config.yaml", b.mac, a.mac)
				a.write("release.lock", "{")
			},
			want: "is also in site a", code: 1,
		},
		"a MAC of a node to add": {
			edit: func(a, b *store) {
				a.write("nodes-config.yaml", fmt.Sprintf("hosts: [{hostname: w, interfaces: [{name: a, macAddress: %q}]}]", b.mac))
			},
			want: "is also in site a", code: 1,
		},
		"a server that moved from a running cluster": {
			edit: func(a, b *store) { wasBooted(a, b.mac) }, want: "was booted for site a", check: "fleet-booted", code: 1,
		},
		"a server that moved from a cluster that was rebuilt since": {
			edit: func(a, b *store) {
				a.replace("agent-config.yaml", a.mac, b.mac)
				a.build()
				a.editState(func(state *assetdir.State) { state.Install.IngressCA = "installed" })
				a.replace("agent-config.yaml", b.mac, a.mac)
				a.build()
				a.build()
			},
			want: "was booted for site a", check: "fleet-booted", code: 1,
		},
		"a server of a cluster that was renamed": {
			edit: func(a, b *store) { wasFormer(a, "old.example.com", b.mac) }, want: "was booted for site a", check: "fleet-booted", code: 1,
		},
		"a copy with a new identity does not accuse its original": {edit: func(a, b *store) { wasFormer(a, "b.example.com", b.mac) }},
		"a state that cannot be read":                             {edit: func(a, _ *store) { a.write(assetdir.StateFile, "{") }, want: "The state of a cannot be read"},
		"the state of a copy does not accuse its original":        {edit: func(a, b *store) { wasBooted(a, b.mac); wasBooted(b, b.mac) }},
		"a BMC in another spelling": {
			edit: func(a, b *store) { setBMC(a, "BMC.example.com"); setBMC(b, "idrac-virtualmedia://bmc.example.com:443") },
			want: "b/bmc.yaml: error: the BMC of node", check: "fleet-bmc", code: 1,
		},
		"a BMC with and without its system": {
			edit: func(a, b *store) { setBMC(a, "bmc.example.com"); setBMC(b, "https://bmc.example.com"+system+"1") },
			want: "is also in site a", check: "fleet-bmc", code: 1,
		},
		"a BMC without and with its system": {
			edit: func(a, b *store) { setBMC(b, "bmc.example.com"); setBMC(a, "https://bmc.example.com"+system+"1") },
			want: "is also in site a", check: "fleet-bmc", code: 1,
		},
		"two systems of a chassis": {
			edit: func(a, b *store) {
				setBMC(a, "https://bmc.example.com"+system+"1")
				setBMC(b, "https://bmc.example.com"+system+"2")
			},
		},
		"a cluster": {
			edit: func(_, b *store) { b.set("install-config.yaml", "metadata.name", "a") },
			want: "error: metadata.name: cluster a.example.com is also in site a", code: 1,
		},
		"a name under another domain": {
			edit: func(_, b *store) {
				b.set("install-config.yaml", "metadata.name", "a")
				b.set("install-config.yaml", "baseDomain", "example.org")
			},
			want: "warning: metadata.name: the name a is also in site a", check: "fleet-name",
		},
		"an address, of a site that is not chosen": {edit: func(a, b *store) { b.set("agent-config.yaml", "rendezvousIP", a.rendezvous) }},
		"an address": {
			edit: func(a, b *store) { b.set("agent-config.yaml", "rendezvousIP", a.rendezvous) },
			want: "warning: rendezvousIP: rendezvous address 127.", check: "fleet-address", both: true,
		},
		"a site server": {
			edit: func(a, _ *store) {
				a.set("../bareboot.yaml", "siteServer", object{"address": "127.0.0.9", "services": []string{"dns"}})
			},
			want: "the DNS server on 127.0.0.9 is also in site", check: "fleet-address", both: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newStores(t, "a", "b")
			each.edit(f.byName["a"], f.byName["b"])
			line := "fleet validate b"
			if each.both {
				line += " a"
			}
			result := f.run(line).exits(each.code).says(each.want)
			if each.want == "" {
				result.omits(" site a")
			}
			if each.check != "" {
				f.ok(line + " --skip-check " + each.check).omits(" site a")
			} else if each.code != 0 {
				f.run(line + " --skip-check fleet-mac,fleet-name").exits(1)
			}
		})
	}
}

// countingRegistry stands before the common one, and returns a release there and the requests for it so far.
func countingRegistry(t testing.TB) (release string, requests func() map[string]int) {
	var mutex sync.Mutex
	counts := map[string]int{}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: common.registry})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mutex.Lock()
		counts[r.Method+" "+r.URL.Path]++
		mutex.Unlock()
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return strings.Replace(fakeRelease(t, "4.20.2").ByTag, common.registry, server.Listener.Addr().String(), 1), func() map[string]int {
		mutex.Lock()
		defer mutex.Unlock()
		taken := counts
		counts = map[string]int{}
		return taken
	}
}

func TestFleetCreateImageResolvesOnceAndResumes(t *testing.T) {
	t.Parallel()
	f := newStores(t, "a", "b", "c", "d")
	release, requests := countingRegistry(t)
	f.set("bareboot.yaml", "release", release)
	f.ok("fleet create image d")
	forOne := requests()
	require.NotEmpty(t, forOne)

	f.cache = t.TempDir()
	f.byName["c"].set("install-config.yaml", "baseDomain", "not a domain")
	first := f.run("fleet create image -o json a b c").exits(1)
	assert.Equal(t, map[string]string{"a": "written", "b": "written", "c": "failed"}, first.results())
	assert.Equal(t, forOne, requests())
	for _, name := range []string{"a", "b"} {
		assert.Contains(t, f.byName[name].systemOf(agentISO).files["/etc/assisted/manifests/cluster-deployment.yaml"], "clusterName: "+name)
	}

	f.byName["c"].set("install-config.yaml", "baseDomain", "example.com")
	f.byName["b"].set("agent-config.yaml", "additionalNTPSources", []string{"ntp.example.com"})
	f.byName["d"].set("bareboot.yaml", "kernelArguments", []string{"a=b"})
	require.NoError(t, os.Remove(f.path("a/auth/kubeconfig")))
	assert.Equal(t, map[string]string{"a": "up to date", "b": "written", "c": "written", "d": "written"},
		f.ok("fleet create image -o json").results())
	assert.FileExists(t, f.path("a/auth/kubeconfig"))
	kept := f.read("a/" + agentISO)
	f.byName["a"].build()
	assert.True(t, kept == f.read("a/"+agentISO), "it is what `agent create image` writes")
}

func TestFleetSharesNoAnswerBetweenDifferentCredentials(t *testing.T) {
	t.Parallel()
	f := newStores(t, "a", "b")
	release, requests := countingRegistry(t)
	f.set("bareboot.yaml", "release", release)
	f.byName["b"].set("install-config.yaml", "pullSecret", `{"auths":{"b.example.com":{"auth":"Yjpi"}}}`)
	f.ok("fleet create hub-manifests")
	_, tag, _ := strings.Cut(release[strings.Index(release, "/"):], ":")
	for request, count := range requests() {
		if strings.HasSuffix(request, "/manifests/"+tag) {
			assert.Equal(t, 2, count)
			return
		}
	}
	t.Error("the tag was never asked for")
}

func TestFleetHubManifestsAreOneKustomization(t *testing.T) {
	t.Parallel()
	f := newStores(t, "a", "b", "c")
	listed := func() any { return parseYAML(t, f.read("hub-manifests/kustomization.yaml"))[0]["resources"] }
	f.byName["c"].set("install-config.yaml", "metadata.namespace", "a")
	f.run("fleet create hub-manifests c").exits(1).says("namespace a is also in site a")
	assert.NoFileExists(t, f.path("hub-manifests/kustomization.yaml"))
	f.ok("fleet validate").omits("namespace")

	f.ok("fleet create hub-manifests b").says("Kustomization: hub-manifests/kustomization.yaml")
	assert.Equal(t, []any{"../b/hub-manifests"}, listed())
	f.byName["c"].set("install-config.yaml", "metadata.namespace", nil)
	f.byName["a"].editState(func(state *assetdir.State) { state.Install.IngressCA = "installed" })
	f.run("fleet create hub-manifests a").exits(1).says("a hub would erase its hosts")
	require.NoError(t, os.RemoveAll(f.path("a/.bareboot")))

	f.ok("fleet create hub-manifests").omits(bmctest.Password)
	if hasPrograms("oc") {
		assert.Equal(t, 3, strings.Count(external(t, "oc", "kustomize", f.path("hub-manifests")), "\nkind: AgentClusterInstall\n"))
	}

	// A hub that prunes would take down a cluster that left the list.
	f.byName["a"].set("install-config.yaml", "baseDomain", "not a domain")
	f.run("fleet create hub-manifests").exits(1).says("a: warning: The hub gets its earlier manifests")
	assert.Len(t, listed(), 3)
	require.NoError(t, errors.Join(os.Remove(f.path("a/install-config.yaml")), os.Remove(f.path("a/agent-config.yaml"))))
	f.ok("fleet create hub-manifests")
	assert.Len(t, listed(), 3)
	require.NoError(t, os.RemoveAll(f.path("a")))
	f.ok("fleet create hub-manifests c").says("../a/hub-manifests is gone")
	assert.Equal(t, []any{"../b/hub-manifests", "../c/hub-manifests"}, listed())
}

func TestFleetStatus(t *testing.T) {
	t.Parallel()
	f := newStores(t, "new", "waiting", "broken", "silent")
	f.ok("fleet create image waiting broken silent")
	f.byName["waiting"].serve(failingValidation("insufficient", "ntp-synced"))
	f.byName["broken"].serve(installFailed("The disk is full"))
	f.ok("fleet status new waiting").says("not started", "ntp-synced")
	f.run("fleet status").exits(1).says("The disk is full", "neither the rendezvous host nor Kubernetes answers", "2 of 4 sites failed")
	assert.Equal(t, map[string]string{"new": "not started", "waiting": "waiting", "broken": "failed", "silent": "unreachable"},
		f.run("fleet status -o json").exits(1).results())
}

func TestFleetFoldsWhatManySitesSay(t *testing.T) {
	t.Parallel()
	f := newStores(t, "a", "b", "c", "d", "e")
	f.set("bareboot.yaml", "release", nil)
	result := f.run("fleet create image").exits(1).says("2 more sites: error: no release is chosen", "5 of 5 sites failed")
	assert.Equal(t, maxRepeats+1, strings.Count(result.stderr, "no release is chosen"))
}

func TestALinkedSiteHasTheSharedSettingsBesideItsTarget(t *testing.T) {
	t.Parallel()
	f, other := newStores(t, "a"), emptySite(t)
	other.write("bareboot.yaml", "relaese: 4.20.2\n")
	require.NoError(t, os.Symlink(f.path("a"), other.path("linked")))
	other.ok("fleet validate").says("linked")
}
