package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/testca"
)

func TestBootShowsTheVerdictAndSparesARunningCluster(t *testing.T) {
	t.Parallel()
	r, url := newRack(t), fileServer(t, withRanges)
	r.set("agent-config.yaml", "hosts.0.rootDeviceHints", object{"serialNumber": "firstSN0"})
	r.build()
	r.powerOn()
	r.ok("agent boot --dry-run").says("Cluster: "+rackCluster, "allowed: no sign of a cluster", "serialNumber firstSN0", "installer's choice")
	r.run("agent create cluster").exits(1).says("DISK TO ERASE", "preflight checks were not checked")

	service := assistedtest.StartScripted(t, r.rendezvous)
	r.changesNothing(createYes).says("something answers at " + r.rendezvous + ":8090")
	service.Show("first", "insufficient", r.hostsAt("known", "")...)
	r.ok("agent boot master-1 --yes --image-url", url)
	assert.Equal(t, []int{0, 1, 0}, r.counts(boots))
	service.Show("first", "installing", r.hostsAt("installing-in-progress", "Writing image to disk")...)
	r.changesNothing("agent boot --yes --image-url", url).says("is already running (installing)")
	r.changesNothing("agent boot master-1 --yes --image-url", url)
	service.Close()

	r.runCluster(r.signers())
	r.changesNothing("agent boot --dry-run").says("refused", "is already running (installed)")
	r.changesNothing("agent boot --yes")
	r.ok("agent eject master-1")
	r.run("agent boot master-2 --yes --skip-check cluster-running --timeout 8s").exits(7).says("timed out", "still in master-2")
	assert.Equal(t, []int{0, 0, 1}, r.counts(images), "the old cluster's report does not prove a reboot")
}

func TestAFreshCheckoutSparesAForeignCluster(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	r.env = append(r.env, "HTTPS_PROXY=http://127.0.0.1:1") // the API's name is unreachable
	r.powerOn()
	r.runCluster(kubetest.NewSigners())
	for _, line := range []string{createYes, "agent boot --yes", "agent destroy cluster --yes"} {
		r.changesNothing(line).says("another identity").omits("destroy cluster")
	}
	r.ok("agent destroy cluster --yes --skip-check cluster-running")
	assert.Equal(t, "Off", r.bmcs[0].State().Power)
}

func TestAHostBootedByHandIsNotBootedByARerun(t *testing.T) {
	t.Parallel()
	r, url := newRack(t), fileServer(t, withRanges)
	r.build()
	r.ok("agent boot master-0 master-1 --yes --image-url", url)
	api := r.runCluster(r.signers())
	r.ok("agent wait-for install-complete").says("2 of the 3 hosts are not Ready Nodes: master-1, master-2").omits("The install is complete")
	api.Close()
	r.run(createYes+" --timeout 3s --image-url", url).exits(5)
	assert.Equal(t, []int{1, 1, 0}, r.counts(boots))
}

func TestARolloutOfTheFirstReleaseResumesAfterEdits(t *testing.T) {
	t.Parallel()
	r, url := newRack(t), fileServer(t, withRanges)
	r.build()
	r.ok("agent boot --yes --image-url", url)
	var state object
	require.NoError(t, json.Unmarshal([]byte(r.read(assetdir.StateFile)), &state))
	launch := func(isOn bool) object { return object{"url": url, "time": time.Now(), "on": isOn} }
	state["rollout"] = object{"image": "given", "launches": object{rackMAC(0): launch(true), rackMAC(1): launch(true), rackMAC(2): launch(false)}}
	text, _ := json.Marshal(state)
	r.write(assetdir.StateFile, string(text))

	spare := object{"name": "eth9", "macAddress": "52:54:00:ee:00:01"}
	r.set("agent-config.yaml", "hosts.1.interfaces", []object{spare, {"name": "eth0", "macAddress": rackMAC(1)}})
	r.run(createYes+" --timeout 5s --skip-check dns --image-url", url).exits(5)
	assert.Equal(t, []int{1, 1, 1}, r.counts(boots))
	r.ok("agent eject").omits("not this directory's")
	assert.Equal(t, []int{0, 0, 0}, r.counts(images))
}

func TestARenamedCopySparesTheOriginal(t *testing.T) {
	t.Parallel()
	r, url := newRack(t), fileServer(t, withRanges)
	r.build()
	r.ok("agent boot --yes --image-url", url)
	inOtherOrder := &site{t: t, dir: t.TempDir(), cache: r.cache, env: r.env}
	require.NoError(t, os.CopyFS(inOtherOrder.dir, os.DirFS(r.dir)))
	inOtherOrder.ok("agent create certificates --new-identity")
	inOtherOrder.set("install-config.yaml", "metadata.name", "copy")
	inOtherOrder.run("agent boot --dry-run").exits(1).says("belongs to cluster " + rackCluster)

	r.set("install-config.yaml", "metadata.name", "copy")
	r.set("agent-config.yaml", "rendezvousIP", assistedtest.Address())
	for _, line := range []string{createYes, createYes + " --new-identity", "agent destroy cluster --yes", "agent eject"} {
		r.changesNothing(line).says("belongs to " + rackCluster).omits("destroy cluster")
	}
	r.ok("agent create image --new-identity")
	r.changesNothing(createYes).says("belongs to cluster " + rackCluster).omits("destroy cluster")
	r.changesNothing("agent destroy cluster --yes").says("nothing shows that it runs this directory's cluster")
}

func TestServingOutlastsAMovedDirectory(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	boot := r.start("agent boot --yes")
	boot.await("Serving the image until")
	r.run("agent create image --new-identity").exits(1).says("the identity is in use")
	moved := filepath.Join(t.TempDir(), "moved")
	require.NoError(t, os.Rename(r.dir, moved))
	require.NoError(t, os.Mkdir(r.dir, 0o700))
	require.NoError(t, os.Rename(filepath.Join(moved, assetdir.Folder), filepath.Join(r.dir, assetdir.Folder)))
	boot.await("Progress is not saved")
	service := assistedtest.StartScripted(t, r.rendezvous)
	service.Show("first", "installing", r.hostsAt("installing-in-progress", "Rebooting")...)
	boot.await("Rebooting")
	code, _ := fetch(t, http.MethodHead, r.bmcs[0].State().Boots[0])
	assert.Equal(t, http.StatusOK, code)
	assert.Equal(t, []int{1, 1, 1}, r.counts(images))
	service.Show("first", "finalizing", r.hostsAt("installed", "Done")...)
	boot.finish().exits(0).says("Every host is ejected")
	assert.Equal(t, []int{0, 0, 0}, r.counts(images))
}

func TestAHostThatStillReadsKeepsItsMedium(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	boot := r.start("agent boot --yes")
	boot.await("Serving the image until")
	service := assistedtest.StartScripted(t, r.rendezvous)
	hosts := r.hostsAt("installing-in-progress", "Rebooting")
	service.Show("first", "installing", hosts...)
	require.Eventually(t, func() bool { return r.state().Rollout.Records[rackMAC(2)].State == assetdir.Rebooting }, time.Minute, 20*time.Millisecond)
	fetch(t, http.MethodGet, r.bmcs[0].State().Boots[0])
	r.editState(func(state *assetdir.State) {
		for mac, age := range map[string]time.Duration{rackMAC(1): 10 * time.Minute, rackMAC(2): time.Hour} {
			record := state.Rollout.Records[mac]
			record.Since = time.Now().Add(-age)
			state.Rollout.Records[mac] = record
		}
	})
	boot.await("master-2: ejected")
	assert.Equal(t, assetdir.Rebooting, r.state().Rollout.Records[rackMAC(1)].State)
	service.Show("first", "finalizing", r.hostsAt("installed", "Done")...)
	boot.finish().exits(0)
}

func TestASingleNodeThatBootsTheImageAgainIsStopped(t *testing.T) {
	t.Parallel()
	r := newSingleNode(t)
	r.bmcs[0].AlwaysContinuous = true
	run := r.start(createYes)
	run.await("Serving the image until")
	service := assistedtest.StartScripted(t, r.rendezvous)
	service.Show("first", "insufficient", r.hostsAt("known", "")...)
	require.Eventually(t, func() bool { return r.bmcs[0].State().Override == "Hdd" }, time.Minute, 20*time.Millisecond)
	hosts := r.hostsAt("installing-in-progress", "Writing image to disk")
	hosts[0].Progress = "100%"
	service.Show("first", "installing", hosts...)
	run.await("Writing image to disk")
	service.Close()
	require.Eventually(t, func() bool { return r.state().Rollout.Records[rackMAC(0)].State == assetdir.Rebooting }, time.Minute, 20*time.Millisecond)
	assert.Equal(t, []int{1}, r.counts(images), "it is still shutting down")

	service = assistedtest.StartScripted(t, r.rendezvous)
	service.Show("second", "insufficient")
	run.await("restarted from its disk")
	service.Close()
	r.runCluster(r.signers())
	run.finish().exits(0).says("SECOND BOOT", "The install is complete")
	assert.Equal(t, "disk", r.bmcs[0].State().Boots[1])
}

func TestWaitForWarnsAboutTheStickAndASecondBoot(t *testing.T) {
	t.Parallel()
	r := newSingleNode(t)
	r.build()
	service := assistedtest.StartScripted(t, r.rendezvous)
	service.Show("first", "installing", r.hostsAt("installing", "")...)
	const line = "agent wait-for install-complete --timeout 2s"
	r.run(line).says("once its firmware screen shows").omits("SECOND BOOT")
	service.Show("second", "insufficient")
	r.run(line + " --log-level error").says("SECOND BOOT")
	r.ok("agent status").says("booted the image again")
	r.changesNothing("agent boot master-0 --yes").says("has begun")
	service.Show("second", "error")
	r.run(line).exits(5)
	service.Show("third", "insufficient")
	r.run(line).omits("SECOND BOOT")
}

func TestCreateClusterAwaitsAWorkerThatRunsFromTheImage(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	worker := bmctest.Plain("SN3", rackMAC(3))
	r.bmcs = append(r.bmcs, worker)
	r.set("install-config.yaml", "compute", []object{{"name": "worker", "replicas": 1}})
	var hosts, entries []object
	for i, role := range []string{"master", "master", "master", "worker"} {
		name := fmt.Sprint(role, "-", i)
		hosts = append(hosts, object{"hostname": name, "role": role, "interfaces": []object{{"name": "eth0", "macAddress": rackMAC(i)}}})
		entries = append(entries, object{"hostname": name, "address": serveBMC(t, r.bmcs[i])})
	}
	r.set("agent-config.yaml", "hosts", hosts)
	r.set("bmc.yaml", "hosts", entries)
	run := r.start(createYes)
	run.await("Serving the image until")
	api := r.runCluster(r.signers())
	run.await("Waiting for the hosts that still run from the image: worker-3")
	assert.Len(t, worker.State().Images, 1)
	require.NoError(t, api.Apply(kubetest.Node("worker-3", "worker", "127.0.0.3")))
	run.finish().exits(0).says("worker-3: ejected")
}

func TestAHungBMCDoesNotDelayAnotherHostsEject(t *testing.T) {
	t.Parallel()
	r, release := newRack(t), make(chan struct{})
	defer close(release)
	r.bmcs[2].Intercept = func(w http.ResponseWriter, request *http.Request, next http.HandlerFunc) {
		if strings.HasSuffix(request.URL.Path, "InsertMedia") {
			<-release
		}
		next(w, request)
	}
	run := r.start(createYes)
	run.await("master-1: powered on")
	assistedtest.StartScripted(t, r.rendezvous).Show("first", "installing", r.hostsAt("installed", "Done")[:2]...)
	run.await("master-1: ejected")
	assert.Empty(t, r.bmcs[2].State().Boots)
}

func TestAddedNodesPassTheGateAndAreDestroyed(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	r.build()
	const mac, systemUUID = "52:54:00:00:09:00", "00112233-4455-6677-8899-aabbccddeeff"
	worker := bmctest.Plain("SN9", mac)
	worker.System()["UUID"] = systemUUID
	r.bmcs = append(r.bmcs, worker)
	r.write("bmc.yaml", strings.Replace(r.read("bmc.yaml"), "hosts:\n", fmt.Sprintf("hosts:\n- {hostname: w0, address: %q}\n", serveBMC(t, worker)), 1))
	r.write("nodes-config.yaml", nodesConfig("w0 "+assistedtest.Address()))
	const add = "node-image create --boot --yes --kubeconfig"

	taken, kubeconfig := r.joinable(rackCluster, "own")
	node := kubetest.Node("w0."+rackCluster, "worker", "127.0.0.99")
	require.NoError(t, taken.Apply(node))
	r.changesNothing(add, kubeconfig).says("Node w0." + rackCluster)
	node = kubetest.Node("other", "worker", "127.0.0.99")
	node["status"].(object)["nodeInfo"] = object{"systemUUID": systemUUID}
	taken, kubeconfig = r.joinable(rackCluster, "own")
	require.NoError(t, taken.Apply(node))
	r.changesNothing(add, kubeconfig).says("Node other")
	_, otherName := r.joinable("other.example.com", "other")
	r.changesNothing(add, otherName).says("this directory belongs to " + rackCluster)

	api, kubeconfig := r.joinable(rackCluster, "own")
	r.replace("install-config.yaml", "name: compact", "name: copy")
	r.changesNothing(add, kubeconfig, "--timeout", "5s").says("the config names cluster copy.example.com")
	r.replace("install-config.yaml", "name: copy", "name: compact")
	r.run(add, kubeconfig, "--timeout", "5s").exits(1).says("w0: powered on")
	// A day later the tokens would be renewed, were they not in use.
	r.editState(func(state *assetdir.State) {
		state.Nodes.Tokens.Expiry = time.Now().UTC().Add(time.Hour).Truncate(time.Second)
	})
	tokens := r.state().Nodes.Tokens
	r.ok("node-image create --kubeconfig", kubeconfig)
	assert.Equal(t, tokens, r.state().Nodes.Tokens)
	r.editState(func(state *assetdir.State) { state.Nodes.Rollout.Image = "" })
	adding := r.start(add, kubeconfig)
	adding.await("0 of 1")
	require.NoError(t, api.Apply(kubetest.Node("w0", "worker", "127.0.0.99")))
	adding.finish().exits(0).says("w0: ejected")

	_, otherID := r.joinable(rackCluster, "other")
	r.ok("node-image create --kubeconfig", otherID)
	r.changesNothing(add, otherID).says("(id other)", "(id own)")
	require.NoError(t, os.Remove(r.path("nodes-config.yaml")))
	r.ok("agent destroy cluster --yes").says("w0")
	assert.Equal(t, "Off 1", fmt.Sprint(worker.State().Power, " ", len(worker.State().Boots)))
}

func TestDestroySparesAServerThatNeverJoined(t *testing.T) {
	t.Parallel()
	r := newSingleNode(t)
	r.build()
	spare := bmctest.Plain("SN9", "52:54:00:00:09:00")
	r.bmcs = append(r.bmcs, spare)
	r.powerOn()
	r.write("bmc.yaml", strings.Replace(r.read("bmc.yaml"), "hosts:\n", fmt.Sprintf("hosts:\n- {hostname: w0, address: %q}\n", serveBMC(t, spare)), 1))
	r.write("nodes-config.yaml", nodesConfig("w0 "+assistedtest.Address()))
	_, kubeconfig := r.joinable(rackCluster, "own")
	r.ok("node-image create --kubeconfig", kubeconfig)
	r.runCluster(r.signers())
	r.ok("agent destroy cluster --yes").says("w0 is left as it is")
	assert.Equal(t, "Off On", r.bmcs[0].State().Power+" "+spare.State().Power)
}

func TestBootServesOnWhileTheOldFailureShows(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	r.build()
	assistedtest.StartScripted(t, r.rendezvous).Show("first", "error", r.hostsAt("error", "")...)
	boot := r.start("agent boot master-1 --yes")
	boot.await("still shows the install that failed")
	r.ok("agent eject master-1")
	boot.finish()
}

func TestASerialNumberVouchesForUnlistedMACs(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	r.bmcs[0].Change(func() { r.bmcs[0].System()["SerialNumber"] = "ON-THE-LABEL" })
	r.set("agent-config.yaml", "hosts.0.interfaces", []object{{"name": "eth0", "macAddress": "52:54:00:00:09:00"}})
	line := "agent boot master-0 --yes --image-url " + fileServer(t, withRanges)
	r.ok("agent create image")
	r.run(line).exits(1).says("MAC mismatch", "serialNumber")
	r.set("bmc.yaml", "hosts.0.serialNumber", "0123456789")
	r.run(line).exits(1).says("placeholder")
	r.set("bmc.yaml", "hosts.0.serialNumber", "ANOTHER")
	r.run(line).exits(1).says("serial number mismatch")
	assert.Equal(t, []int{0, 0, 0}, r.counts(boots))
	r.set("bmc.yaml", "hosts.0.serialNumber", "on-the-label")
	r.ok(line)
	assert.Equal(t, []int{1, 0, 0}, r.counts(boots))
}

func TestAnInstalledClusterThatDoesNotAnswerIsNotErased(t *testing.T) {
	t.Parallel()
	r, url := newRack(t), fileServer(t, withRanges)
	r.build()
	r.editState(func(state *assetdir.State) { state.Install.IngressCA = testca.New().PEM() })
	r.changesNothing(createYes+" --timeout 20s --image-url", url).says("agent destroy cluster")
	r.changesNothing("agent boot --yes --image-url", url).says("agent destroy cluster")
}

// The run is killed while the BMC powers the host on, so it never learns that it did.
func TestAHostThatWasPoweredOnUnnoticedIsNotRebooted(t *testing.T) {
	t.Parallel()
	r, url := newSingleNode(t), fileServer(t, withRanges)
	r.build()
	isOn, isKilled := make(chan struct{}), make(chan struct{})
	r.bmcs[0].Intercept = func(w http.ResponseWriter, request *http.Request, next http.HandlerFunc) {
		next(w, request)
		if len(r.bmcs[0].State().Boots) > 0 {
			r.bmcs[0].Change(func() { r.bmcs[0].Intercept = nil })
			close(isOn)
			<-isKilled
		}
	}
	first := r.start(createYes+" --image-url", url)
	select {
	case <-isOn:
	case <-time.After(time.Minute):
		t.Error("the host was never powered on")
	}
	assert.NoError(t, first.Kill())
	first.finish()
	close(isKilled)
	require.Equal(t, assetdir.Armed, r.state().Rollout.Records[rackMAC(0)].State, "the boot must be saved before the power-on")

	second := r.start(createYes+" --image-url", url)
	second.await("Host master-0: ")
	r.runCluster(r.signers())
	second.finish().exits(0)
	assert.Equal(t, []string{url}, r.bmcs[0].State().Boots)
}

func TestTheIdentityOfBootedHostsIsNotReplaced(t *testing.T) {
	t.Parallel()
	r, url := newRack(t), fileServer(t, withRanges)
	r.build()
	r.ok("agent boot master-0 --yes --image-url", url)
	before := r.state().Identity
	for _, line := range []string{createYes, "agent boot --yes"} {
		r.changesNothing(line+" --new-identity --timeout 20s").says("identity", "agent destroy cluster")
		assert.Equal(t, before, r.state().Identity)
	}
}
