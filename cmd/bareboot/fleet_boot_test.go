package main

import (
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/logfile"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
)

var servedRow = regexp.MustCompile(`(?m)^(\S+) .* serving +(\S+)$`)

// serveAll returns the server, and the URL of each site.
func (f stores) serveAll(flags string) (*running, map[string]string) {
	server := f.start("fleet serve " + flags)
	server.await("until interrupted")
	urls := map[string]string{}
	for _, match := range servedRow.FindAllStringSubmatch(server.seen.String(), -1) {
		urls[match[1]] = match[2]
	}
	return server, urls
}

func (r *running) interrupt() result {
	require.NoError(r.t, r.Signal(os.Interrupt))
	return r.finish()
}

func hostOf(t testing.TB, address string) string {
	parsed, err := url.Parse(address)
	require.NoError(t, err)
	return parsed.Host
}

func TestFleetServesEachSiteAtItsOwnPathOfOnePort(t *testing.T) {
	t.Parallel()
	f := newStores(t, "a", "b", "c")
	server, urls := f.serveAll("b c")
	require.Len(t, urls, 2)
	assert.Equal(t, hostOf(t, urls["b"]), hostOf(t, urls["c"]))
	for name, address := range urls {
		s := f.byName[name]
		assert.NoFileExists(t, s.path(agentISO))
		s.build()
		_, served := fetch(t, "GET", address)
		assert.True(t, served == s.read(agentISO), name)
		_, initrd := fetch(t, "GET", strings.Replace(address, ".iso", "-initrd.img", 1))
		assert.Equal(t, s.systemOf(agentISO).files, parseSystem(t, unpackLast(t, initrd)["config.ign"]).files)
		assert.NotContains(t, s.read(logfile.Current), path.Base(path.Dir(address)))
	}
	code, _ := fetch(t, "GET", "http://"+hostOf(t, urls["b"])+"/b/"+agentISO)
	assert.Equal(t, http.StatusNotFound, code)
	f.byName["b"].ok("agent boot --yes")
	assert.Equal(t, []string{urls["b"]}, f.byName["b"].bmc.State().Boots)
	server.interrupt().exits(0).says("still in b/node")

	// A new site comes first, and joins the others.
	server, again := f.serveAll("--parallel 1")
	assert.Equal(t, hostOf(t, urls["b"]), hostOf(t, again["a"]))
	delete(again, "a")
	assert.Equal(t, urls, again)
	server.interrupt().exits(0)

	// The site whose host reads goes on; the one with the mistake does not.
	f.byName["c"].replace("agent-config.yaml", f.byName["c"].mac, f.byName["b"].mac)
	server, again = f.serveAll("")
	assert.Equal(t, urls["b"], again["b"])
	assert.NotContains(t, again, "c")
	server.interrupt().exits(1).says("1 of 3 sites failed: c")
}

func TestFleetServeKeepsOneCertificateAndRefusesACopiedPath(t *testing.T) {
	t.Parallel()
	f := newStores(t, "a", "b", "c")
	server, urls := f.serveAll("--tls b c")
	code, _ := fetch(t, "HEAD", urls["c"])
	assert.Equal(t, http.StatusOK, code)
	server.interrupt().exits(0)
	before := f.byName["b"].state().Rollout.Serving
	require.NotEmpty(t, before.Certificate.Certificate)

	// The copy comes first, and has the same hosts reading.
	require.NoError(t, os.CopyFS(f.path("a-copy"), os.DirFS(f.path("b"))))
	for _, name := range []string{"a-copy", "b"} {
		(&site{t: t, dir: f.path(name)}).editState(func(state *assetdir.State) { state.Rollout.Image = state.Rollout.Serving.Image })
	}
	f.set("a-copy/agent-config.yaml", "additionalNTPSources", []string{"127.0.0.1"})
	server, _ = f.serveAll("--tls --parallel 1")
	assert.Equal(t, before.Certificate, f.byName["a"].state().Rollout.Serving.Certificate)
	f.byName["b"].build()
	_, served := fetch(t, "GET", urls["b"])
	assert.True(t, served == f.read("b/"+agentISO))
	server.interrupt().exits(1).says("a-copy: error: it has the secret path of site b")
}

func TestFleetCreateClusterAsksOnceAndGoesOnPastAFailedBMC(t *testing.T) {
	t.Parallel()
	f := newStores(t, "a", "b", "c")
	a, b, c := f.byName["a"], f.byName["b"], f.byName["c"]
	c.set("bmc.yaml", "hosts.0.password", "not-the-password")
	f.run("fleet create cluster").exits(1).says("SN-a", "SN-b", "pass --yes", "bmc-login").omits("not-the-password")

	run, keyboard := f.startOnTerminal("fleet create cluster")
	run.await("SN-b")
	_, _ = io.WriteString(keyboard, "n\n")
	run.finish().exits(1).says("Booting erases the disks of 2 servers at 2 of the 3 sites")
	for _, s := range f.byName {
		assert.Empty(t, s.bmc.State().Changes)
	}

	run, keyboard = f.startOnTerminal("fleet create cluster")
	run.await("SN-b")
	_, _ = io.WriteString(keyboard, "y\n")
	run.await("b     unreachable")
	_, _ = io.WriteString(keyboard, "\x03")
	run.await("still read the image from here")
	assert.Equal(t, 1, strings.Count(run.seen.String(), "Continue?"))
	require.Eventually(t, func() bool { return len(a.bmc.State().Boots) == 1 }, time.Minute, 20*time.Millisecond)
	require.NoError(t, run.Kill())
	run.finish()
	assert.Equal(t, hostOf(t, a.bmc.State().Boots[0]), hostOf(t, b.bmc.State().Boots[0]))

	resumed := f.start("fleet create cluster --yes --parallel 1")
	resumed.await("1 failed")
	apis := []io.Closer{a.finishInstall(), b.finishInstall()}
	resumed.finish().exits(1).says("a: node: ejected", "b: node: ejected", "installed  https://console", "1 of 3 sites failed: c")
	assert.Equal(t, map[string]int{"a": 1, "b": 1, "c": 0}, f.bootCounts())
	assert.Contains(t, a.read(logfile.Current), "node: ejected")
	assert.NotContains(t, a.read(logfile.Current), "b.example.com")

	// The finished sites have been shipped.
	for _, api := range apis {
		api.Close()
	}
	c.set("bmc.yaml", "hosts.0.password", bmctest.Password)
	last := f.start("fleet create cluster --yes")
	last.await("c: node: powered on")
	c.finishInstall()
	last.finish().exits(0).says("installed before")
	assert.Equal(t, map[string]int{"a": 1, "b": 1, "c": 1}, f.bootCounts())
}

func TestFleetInstallsNoMoreSitesAtOnceThanAllowed(t *testing.T) {
	t.Parallel()
	f := newStores(t, "a", "b")
	run := f.start("fleet create cluster --yes --parallel 1")
	first, _, _ := strings.Cut(run.await("node: powered on"), ":")
	others := maps.Clone(f.byName)
	delete(others, first)
	run.await(first + ": Cluster ")
	for name, second := range others {
		assert.Empty(t, second.bmc.State().Changes)
		// The BMC leads to another server than when the question was asked.
		second.bmc.Change(func() {
			second.bmc.Resources[bmctest.SystemPath+"/EthernetInterfaces/NIC1"]["MACAddress"] = "52:54:00:ff:00:01"
		})
		f.byName[first].finishInstall()
		run.finish().exits(1).says(name+": error: node: MAC mismatch", "1 of 2 sites failed")
		assert.Empty(t, second.bmc.State().Changes)
	}
}

func TestFleetCreateClusterSafeguards(t *testing.T) {
	t.Parallel()
	f := newStores(t, "a", "b")
	a, b := f.byName["a"], f.byName["b"]
	f.run("fleet create cluster --yes --skip-check cluster-running").exits(1).says("name the sites")
	f.run("fleet create cluster --yes --confirm-host node").exits(1).says("in 2 of these sites", "SITE/HOST")
	f.run("fleet create cluster a --yes --confirm-host b/node").exits(1).says("in 0 of these sites")

	b.set("agent-config.yaml", "rendezvousIP", a.rendezvous)
	f.run("fleet create cluster --yes").exits(1).says("one machine cannot follow both")
	f.run("fleet preflight").exits(1).says("one machine cannot follow both")
	b.set("agent-config.yaml", "rendezvousIP", b.rendezvous)

	// The other site is not named, and its server must be spared all the same.
	b.replace("agent-config.yaml", b.mac, a.mac)
	b.set("bmc.yaml", "hosts.0.address", a.bmcURL)
	f.run("fleet create cluster b --yes").exits(1).says("is also in site a")
	b.replace("agent-config.yaml", a.mac, b.mac)
	b.set("bmc.yaml", "hosts.0.address", b.bmcURL)
	assert.Empty(t, append(a.bmc.State().Changes, b.bmc.State().Changes...))

	assert.Equal(t, map[string]string{"a": "passed", "b": "passed"}, f.ok("fleet preflight -o json").results())
	for _, s := range f.byName {
		s.bmc.Change(func() { delete(s.bmc.System(), "EthernetInterfaces") })
	}
	run := f.start("fleet create cluster --yes --confirm-host b/node")
	run.await("b: node: powered on")
	run.interrupt().exits(8).says("interrupted", "nothing shows that it is this host's")
	assert.Equal(t, map[string]int{"a": 0, "b": 1}, f.bootCounts())
	f.run("fleet create cluster b --timeout 2s").exits(1).says("timed out")
}

func TestAFleetLeavesAnInterruptedSiteItsPort(t *testing.T) {
	t.Parallel()
	f := newStores(t, "a", "b")
	first := f.start("fleet create cluster --yes a")
	first.await("a: Cluster ")
	first.interrupt()
	second := f.start("fleet create cluster --yes b")
	second.await("b: Cluster ")
	f.start("fleet create cluster --yes a").await("a: Cluster ")
	code, _ := fetch(t, "HEAD", f.byName["a"].bmc.State().Boots[0])
	assert.Equal(t, http.StatusOK, code)
}

func TestNoSiteHoldsUpTheOthers(t *testing.T) {
	t.Parallel()
	f := newStores(t, "asking", "by-hand", "failing", "plain")
	asking, _ := f.byName["asking"].startOnTerminal("agent create cluster")
	asking.await("DISK TO ERASE")
	require.NoError(t, os.Remove(f.path("by-hand/bmc.yaml")))
	run := f.start("fleet create cluster --yes --parallel 2")
	run.await("asking: error: another run is booting its hosts")
	require.Eventually(t, func() bool { return f.bootCounts()["failing"]+f.bootCounts()["plain"] == 2 }, time.Minute, 20*time.Millisecond)

	failing := f.byName["failing"]
	service := failing.serve(installStarted())
	run.await("failing: Cluster failing.example.com: installing")
	service.ShowCluster(installFailed("The disk is full"))
	run.await("failing: warning: Its image is served again")
	code, _ := fetch(t, "HEAD", failing.bmc.State().Boots[0])
	assert.Equal(t, http.StatusOK, code)
}

// install returns the API of a site that is installed.
func (f stores) install(name string) *kubetest.Standin {
	run := f.start("fleet create cluster --yes " + name)
	run.await("node: powered on")
	api := f.byName[name].finishInstall()
	run.finish().exits(0)
	f.byName[name].env = f.env
	return api
}

func TestACopyOfAnInstalledSiteSparesItsCluster(t *testing.T) {
	t.Parallel()
	f := newStores(t, "a")
	api := f.install("a")
	require.NoError(t, api.Apply(runningCluster("a.example.com", "4.20.2", "unused")[1], kubetest.Node("worker-0", "worker", "127.0.0.9")))
	require.NoError(t, os.CopyFS(f.path("b"), os.DirFS(f.path("a"))))
	lines := []string{"fleet create cluster --yes", "fleet configure", "fleet preflight", "fleet status"}
	for _, line := range lines {
		f.run(line+" b").exits(1).says("a copy of the other's .bareboot/").omits("installed before", "https://console")
	}
	f.ok("fleet create cluster --yes a").says("installed before")

	const renamed = "the config names cluster b.example.com, but this directory belongs to a.example.com"
	b := &site{t: t, dir: f.path("b"), cache: f.cache, env: f.env}
	b.set("install-config.yaml", "metadata.name", "b")
	require.NoError(t, os.RemoveAll(f.path("a")))
	for _, line := range lines {
		f.run(line).exits(1).says(renamed)
	}
	for _, line := range []string{"cluster configure", "node remove worker-0 --yes", "cluster upgrade --release 4.20.3 --yes"} {
		b.run(line).exits(1).says(renamed)
	}
}

func TestAHalfWipedSiteIsNotInstalled(t *testing.T) {
	t.Parallel()
	f := newStores(t, "a")
	f.install("a")
	a := f.byName["a"]
	a.run(wipeYes + " --timeout 1s").exits(1)
	for _, line := range []string{"fleet create cluster --yes", "fleet preflight"} {
		f.run(line).exits(1).says("the wipe of node was begun", "`bareboot agent destroy cluster --wipe`").omits("installed before")
	}

	// A worker whose wipe failed, and that was then removed without one, is no longer the site's.
	worker := assetdir.HostID{Name: "worker-0", MACs: []string{workerMAC}}
	a.editState(func(state *assetdir.State) {
		state.Wipe.Records = map[string]assetdir.Record{workerMAC: {Host: worker, State: assetdir.Failed}}
		state.ForgetNode(worker)
	})
	f.ok("fleet create cluster --yes").says("installed before")
}
