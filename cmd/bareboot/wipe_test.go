package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/pkg/status"
)

const (
	wipeYes  = "agent destroy cluster --wipe --yes"
	wipeList = "/etc/bareboot/wipe.json"
	allDone  = "The listed disks are ready for reuse"
)

// disksToWipe returns the names of each host's, by its MAC.
func (s system) disksToWipe(t testing.TB) map[string][]string {
	var list struct {
		Hosts []struct {
			MACs  []string
			Disks []assetdir.DiskToWipe
		}
	}
	require.NoError(t, json.Unmarshal([]byte(s.files[wipeList]), &list))
	names := map[string][]string{}
	for _, host := range list.Hosts {
		for _, disk := range host.Disks {
			if !disk.IsKept {
				names[host.MACs[0]] = append(names[host.MACs[0]], disk.Name())
			}
		}
	}
	return names
}

// bootedSystem waits until a server is on with an image, and returns what that boots.
func (s *site) bootedSystem(b *bmctest.BMC) system {
	require.Eventually(s.t, func() bool { return len(b.State().Images) > 0 && b.State().Power == "On" }, time.Minute, 20*time.Millisecond)
	_, content := fetch(s.t, http.MethodGet, b.State().Images[0])
	elsewhere := emptySite(s.t)
	elsewhere.write("booted.iso", content)
	return elsewhere.systemOf("booted.iso")
}

func (s system) tokenSum() string { return s.files["/etc/bareboot/status-token.sha256"] }

func sumOf(token string) string { return fmt.Sprintf("%x\n", sha256.Sum256([]byte(token))) }

// reportWipe plays a host that has run an image: it gives each listed disk a result, to whoever has the image's token, if any.
func reportWipe(t testing.TB, booted system, address, mac, result, outcome string) (stop func()) {
	topic, body := "70-wipe-"+strings.ReplaceAll(mac, ":", ""), ""
	for i, name := range booted.disksToWipe(t)[mac] {
		body += fmt.Sprintf("%s-%d\t%s: serial %s\n", topic, i, result, name)
	}
	body += topic + "-kept-sdz\tkept: serial stick: it is on USB\n" + topic + "-outcome\t" + outcome + "\n"
	listener, err := net.Listen("tcp", fmt.Sprint(address, ":", assisted.StatusPort))
	require.NoError(t, err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		if sum := booted.tokenSum(); sum != "" && sum != sumOf(token) {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, body)
	})}
	go func() { _ = server.Serve(listener) }()
	stop = sync.OnceFunc(func() { server.Close() })
	t.Cleanup(stop)
	return stop
}

// runningRack is installed, and each of its hosts is a Node at the address that is returned.
func runningRack(t *testing.T) (r rack, api *kubetest.Standin, addresses []string) {
	r = newRack(t)
	r.build()
	r.powerOn()
	api = r.runCluster(r.signers())
	addresses = []string{r.rendezvous, assistedtest.Address(), assistedtest.Address()}
	for i, address := range addresses {
		require.NoError(t, api.Apply(kubetest.Node(fmt.Sprint("master-", i), "master", address)))
	}
	return r, api, addresses
}

func driveOf(b *bmctest.BMC, name string, fields object) {
	b.Change(func() {
		for key, value := range fields {
			b.Resources[bmctest.SystemPath+"/Storage/1/Drives/"+name][key] = value
		}
	})
}

func TestAWipeShowsEachDiskAndChangesNothingUnasked(t *testing.T) {
	t.Parallel()
	r, api, addresses := runningRack(t)
	driveOf(r.bmcs[1], "second", object{"Protocol": "USB"})
	driveOf(r.bmcs[2], "second", object{"SerialNumber": ""})
	r.set("bareboot.yaml", "nodes", []object{{"hostname": "master-2", "wipeDisks": []object{{"wwn": "0x6000000000000000000000000000ABCD"}}}})
	r.ok("agent destroy cluster --wipe --dry-run --keep-disk FIRSTsn0").says("would be wiped", "secondSN0", "128 GB", "master-0 keeps firstSN0: you keep it",
		"master-1 keeps secondSN1 (128 GB): it is attached by USB", "no serial number or WWN", "0x6000000000000000000000000000abcd  not listed by the BMC")
	r.ok("agent destroy cluster --dry-run").says("would be powered off").omits("DISK")
	assert.Equal(t, []int{0, 0, 0}, r.counts(changes))
	assert.NotNil(t, r.state().Identity)

	r.changesNothing("agent destroy cluster --wipe").says("firstSN2", "pass --yes", "erases the disks that are listed")
	r.changesNothing(wipeYes + " --keep-disk secondSN9").says("--keep-disk secondSN9 names none of the disks")
	r.changesNothing(wipeYes + " --keep-disk firstSN1").says("master-1: no disk of it is left")
	r.changesNothing(wipeYes+" --base-iso", r.path("bmc.yaml")).says("cannot use the base ISO")
	r.set("bareboot.yaml", "nodes.0.wipeDisks", []object{{"serialNumber": "/dev/sdb"}})
	r.changesNothing(wipeYes).says("is not a serial number")
	r.set("bareboot.yaml", "nodes", nil)

	// One doubtful server spares all.
	stale := kubetest.Node("master-2", "master", addresses[2])
	stale["status"].(object)["conditions"] = kubetest.Conditions("Ready=Unknown")
	require.NoError(t, api.Apply(stale))
	r.changesNothing(wipeYes).says("master-2: it is on, and this directory's cluster does not show it running")
	r.hasNoSessions()
}

func TestAWipeResumesWithTheHostsThatAreLeft(t *testing.T) {
	t.Parallel()
	r, api, addresses := runningRack(t)
	secrets := []string{examplePullAuth, r.state().Identity.Tokens.Watcher, r.state().Identity.KubeadminHash, bmctest.Password, "PRIVATE KEY-----\nM"}
	first := r.start(wipeYes + " --keep-disk secondSN0 -o json")
	booted := r.bootedSystem(r.bmcs[0])
	api.Close()
	assert.Equal(t, map[string][]string{
		rackMAC(0): {"firstSN0"}, rackMAC(1): {"firstSN1", "secondSN1"}, rackMAC(2): {"firstSN2", "secondSN2"},
	}, booted.disksToWipe(t))
	assert.Contains(t, booted.files[wipeList], `{"serial":"secondSN0","bytes":128849018880,"kept":true}`)
	assert.True(t, booted.isEnabled("bareboot-wipe.service"))
	assert.False(t, booted.isEnabled("bareboot-agent.service"))
	assert.Nil(t, booted.Passwd.Users[0].PasswordHash)
	for path, content := range booted.files {
		assert.False(t, slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(content, secret) }), path)
	}
	reportWipe(t, booted, addresses[0], rackMAC(0), "wiped", allDone)
	stopFailed := reportWipe(t, booted, addresses[1], rackMAC(1), "PROBLEM: not wiped", "PROBLEM: 2 of the listed disks are not wiped")
	stopStranger := reportWipe(t, booted, addresses[2], rackMAC(0), "wiped", allDone)
	require.Eventually(t, func() bool {
		return slices.Equal(r.state().Wipe.Holders(""), []string{"master-2"}) && r.state().Wipe.Records[rackMAC(0)].State == assetdir.Wiped
	}, time.Minute, 50*time.Millisecond)
	require.NoError(t, first.Signal(os.Interrupt))
	output := first.finish().exits(exitInterrupt).says("master-1: not wiped: serial firstSN1", "is still in master-2").all()
	var document struct{ Servers []status.Server }
	require.NoError(t, json.Unmarshal([]byte(output[strings.Index(output, "\n{"):]), &document))
	assert.Contains(t, document.Servers[1].Error, "2 of the listed disks are not wiped")
	assert.Equal(t, &status.Wipe{
		Disks: []status.Disk{{ID: "firstSN0", Bytes: 120 << 30, Result: "wiped: serial firstSN0"}}, Kept: []string{"serial stick: it is on USB"},
	}, document.Servers[0].Wipe)
	assert.Equal(t, []int{0, 0, 1}, r.counts(images))
	stopFailed()
	stopStranger()

	// A host that is still starting must not get a list that the user has yet to confirm.
	asking, answers := r.startOnTerminal("agent destroy cluster --wipe")
	asking.await("secondSN2")
	code, _ := fetch(t, http.MethodHead, r.bmcs[2].State().Images[0])
	assert.Equal(t, http.StatusNotFound, code)
	fmt.Fprintln(answers, "n")
	asking.finish().exits(1)
	r.run(wipeYes+" --timeout 1s").exits(1).says("master-1, master-2: it has neither reported nor powered off", "the identity is kept",
		"master-0 keeps secondSN0")

	// The cluster is gone, and with it what told the hosts' addresses. A server that is off shows no drives.
	r.bmcs[1].Change(func() { r.bmcs[1].Resources[bmctest.SystemPath+"/Storage/1"]["Drives"] = []object{} })
	second := r.start(wipeYes)
	second.await("Serving the wipe image")
	booted = r.bootedSystem(r.bmcs[1])
	assert.Equal(t, map[string][]string{rackMAC(1): {"firstSN1", "secondSN1"}, rackMAC(2): {"firstSN2", "secondSN2"}}, booted.disksToWipe(t))
	reportWipe(t, booted, addresses[1], rackMAC(1), "wiped", allDone)
	r.bmcs[2].Change(func() { r.bmcs[2].System()["PowerState"] = "Off" })
	second.finish().exits(1).says("master-1: wiped: serial secondSN1", "ready for reuse", "master-2: it went off too soon")

	// This machine cannot reach the last host.
	third := r.start(wipeYes)
	third.await("Serving the wipe image")
	r.backdateWipe(rackMAC(2), 4*time.Minute)
	r.bmcs[2].Change(func() { r.bmcs[2].System()["PowerState"] = "Off" })
	third.finish().exits(0).says("off, without a report").omits("disks are not erased")
	assert.Equal(t, []int{1, 3, 4}, r.counts(boots))
	assert.Equal(t, []int{0, 0, 0}, r.counts(images))
	assert.Nil(t, r.state().Identity)
	assert.Empty(t, r.state().Wipe.Records)
	r.hasNoSessions()
}

func (s *site) backdateWipe(mac string, age time.Duration) {
	s.editState(func(state *assetdir.State) {
		record := state.Wipe.Records[mac]
		record.Time = record.Time.Add(-age)
		state.Wipe.Records[mac] = record
	})
}

func TestAWipeImageLeftInAServerProvesNothingForLong(t *testing.T) {
	t.Parallel()
	r, api, _ := runningRack(t)
	r.run(wipeYes + " --timeout 1s").exits(1)
	api.Close()
	r.backdateWipe(rackMAC(1), 25*time.Hour)
	r.changesNothing(wipeYes).says("master-1: it is on, and this directory's cluster does not show it running").omits("master-0: it is on")
}

func TestWipeDisksAreInTheQuestionAndTheImage(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	assert.NotContains(t, r.build().files, wipeList)
	r.set("bareboot.yaml", "nodes", []object{
		{"role": "master", "wipeDisks": []object{{"serialNumber": "secondSN1"}}},
		{"hostname": "master-2", "wipeDisks": []object{{"serialNumber": "typo"}}},
	})
	assert.Equal(t, map[string][]string{rackMAC(0): {"secondSN1"}, rackMAC(1): {"secondSN1"}, rackMAC(2): {"secondSN1", "typo"}}, r.build().disksToWipe(t))
	asked := r.changesNothing("agent create cluster").says("also wipes secondSN1 (128 GB)", "also wipes typo (not listed by the BMC)", "wipeDisks names typo")
	assert.Equal(t, 1, strings.Count(oneLine(asked.all()), "also wipes secondSN1"), asked.all())
	r.ok("agent create hub-manifests").says("wipeDisks is not carried over")
}

func TestARebuildMakesNoServerAMember(t *testing.T) {
	t.Parallel()
	r, api, _ := runningRack(t)
	r.ok("agent wait-for install-complete")
	api.Close()
	r.set("install-config.yaml", "compute", []object{{"name": "worker", "replicas": 1}})
	r.replace("agent-config.yaml", "hosts:\n", "hosts:\n- {hostname: worker-0, role: worker, interfaces: [{name: eth0, macAddress: '"+workerMAC+"'}]}\n")
	r.replace("bmc.yaml", "hosts:\n", "hosts:\n- {hostname: worker-0, address: '"+serveBMC(t, bmctest.Plain("W", workerMAC))+"'}\n")
	r.build()
	r.build()
	r.changesNothing(wipeYes).says("worker-0: it is off, and nothing shows")
}

func TestDestroyNamesTheNodesThatItLeaves(t *testing.T) {
	t.Parallel()
	r, api, _ := runningRack(t)
	require.NoError(t, api.Apply(kubetest.Node("master-3", "master", "127.0.0.9")))
	r.ok("agent destroy cluster --dry-run").says("Node master-3 is left as it is").omits("Node master-2 is left")
}

func TestADiskStaysKeptAfterABootThatFails(t *testing.T) {
	t.Parallel()
	r, _, _ := runningRack(t)
	b := r.bmcs[1]
	b.Change(func() {
		b.Intercept = func(w http.ResponseWriter, request *http.Request, next http.HandlerFunc) {
			if strings.Contains(request.URL.Path, "InsertMedia") {
				w.WriteHeader(http.StatusBadRequest)
			} else {
				next(w, request)
			}
		}
	})
	r.run(wipeYes + " --keep-disk secondSN1 --timeout 1s").exits(1)
	r.ok("agent destroy cluster --wipe --dry-run").says("master-1 keeps secondSN1")
}
