package main

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/bmctest"
)

func TestServe(t *testing.T) {
	t.Parallel()
	s := newSite(t, "single-node")
	server := s.start("agent serve --listen 127.0.0.1:0 --log-level warn")
	url := server.await("")
	require.Regexp(t, `^http://127\.0\.0\.1:\d+/[a-z2-7]{26}/agent\.x86_64\.iso$`, url)
	assert.NoFileExists(t, s.path(agentISO))
	s.run("agent serve --listen 127.0.0.1:0").exits(1).says("serves this directory already")
	s.build()
	want, base := s.read(agentISO), strings.TrimSuffix(url, agentISO)
	answers := func(code int, body, method, url string, header ...string) {
		t.Helper()
		gotCode, gotBody := fetch(t, method, url, header...)
		assert.Equal(t, code, gotCode, url)
		assert.True(t, code >= 400 || body == gotBody, url)
	}
	answers(200, want, "GET", url)
	answers(200, fmt.Sprint(len(want)), "HEAD", url)
	answers(206, want[70000:300001], "GET", url, "Range", "bytes=70000-300000")
	answers(206, want[len(want)-5:], "GET", url, "Range", "bytes=-5")
	answers(416, "", "GET", url, "Range", "bytes=999999999-")
	answers(405, "", "PUT", url)
	for _, other := range []string{base, base + "../" + agentISO, base + "auth/kubeconfig", strings.Replace(url, path.Base(base), "guess", 1), url + "/"} {
		answers(404, "", "GET", other)
	}
	_, script := fetch(t, "GET", base+"agent.x86_64.ipxe")
	rootfsURL := regexp.MustCompile(`rootfs_url=(\S+)`).FindStringSubmatch(script)[1]
	answers(404, "", "GET", strings.Replace(rootfsURL, "-rootfs.img", ".iso", 1))
	_, minimal := fetch(t, "GET", base+"agent.x86_64-minimal.iso")
	assert.Contains(t, minimal, "coreos.live.rootfs_url="+rootfsURL+"\n")
	assert.NotContains(t, minimal, path.Base(base))
	_, rootfs := fetch(t, "GET", rootfsURL)
	assert.True(t, len(rootfs) == 4096 && strings.Contains(want, rootfs))

	require.NoError(t, server.Kill())
	server.finish()
	server = s.start("agent serve")
	assert.Equal(t, url, server.await("http://"))
	answers(200, want, "GET", url)
	server.await("127.0.0.1 has read 1.0 MiB")
	require.NoError(t, server.Signal(os.Interrupt))
	server.finish().exits(0)

	server = s.start("agent serve --tls")
	answers(200, want, "GET", server.await("https://"))
	require.NoError(t, server.Kill())
	server.finish()
	answers(404, "", "GET", s.start("agent serve --allow 192.0.2.0/24").await("http://"))
}

func TestBootSafeguards(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	url, before := fileServer(t, withRanges), r.files()
	r.ok("agent boot --dry-run").says("Stand-in Server", "SN2", "Off", "would be booted")
	r.run("agent boot --image-url", url).exits(1).says("SN0", "--yes")
	withoutRanges := fileServer(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "no ranges") })
	r.run("agent boot --yes --image-url", withoutRanges).exits(1).says("HTTP 206 is needed")
	r.run("agent boot master-9 --yes").exits(1).says(`no host is named "master-9"`).omits("did you mean")
	assert.Equal(t, []int{0, 0, 0}, r.counts(changes))
	assert.Equal(t, before, r.files())

	r.bmcs[0].Change(func() {
		r.bmcs[0].Resources[bmctest.SystemPath+"/EthernetInterfaces/NIC2"]["MACAddress"] = "52:54:00:ff:00:01"
	})
	r.bmcs[1].Change(func() { delete(r.bmcs[1].System(), "EthernetInterfaces") })
	r.run("agent boot --yes --confirm-host master-0 --image-url", url).exits(1).
		says("master-0: MAC mismatch", "--confirm-host master-1", "booted").omits(bmctest.Password)
	assert.Equal(t, []int{0, 0, 1}, r.counts(boots))
	assert.Empty(t, append(r.bmcs[0].State().Changes, r.bmcs[1].State().Changes...))
	r.ok("agent boot master-1 --yes --confirm-host master-1 --image-url", url)
	assert.Equal(t, []string{url}, r.bmcs[1].State().Boots)

	r.bmcs[1].Change(func() { r.bmcs[1].Resources[bmctest.SlotPath]["Image"] = "http://192.0.2.9/firmware/update.iso" })
	r.ok("agent eject master-1 master-2").says("ejected", "--any-image")
	assert.Equal(t, []int{0, 1, 0}, r.counts(images))
	r.run("agent eject master-1 --any-image").exits(1).says("--confirm-host")
	r.ok("agent eject master-1 --any-image --confirm-host master-1")
	assert.Equal(t, []int{0, 0, 0}, r.counts(images))

	// Media from the BMC's console has no name, and the override is its owner's.
	r.bmcs[2].Change(func() {
		r.bmcs[2].Resources[bmctest.SlotPath]["Inserted"] = true
		maps.Copy(bmctest.At(r.bmcs[2].System(), "Boot"), object{"BootSourceOverrideEnabled": "Continuous", "BootSourceOverrideTarget": "Cd"})
	})
	untouched := r.bmcs[2].State()
	r.ok("agent eject master-2")
	assert.Equal(t, untouched, r.bmcs[2].State())
	r.hasNoSessions()
}

func TestMoreBMCsThanHostsBootNone(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	r.set("agent-config.yaml", "hosts", nil)
	for i := range 3 {
		r.set("bmc.yaml", fmt.Sprint("hosts.", i, ".macAddress"), rackMAC(i))
	}
	r.ok("agent boot --dry-run").says("SN2")
	r.set("install-config.yaml", "controlPlane.replicas", 1)
	r.run("agent boot --yes").exits(1).says("no host has a Redfish BMC")
	r.ok("agent validate").says("none of them is booted")
}

func TestTwoRunsBootEachHostOnce(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	r.start("agent serve").await("http://")
	for _, run := range []*running{r.start("agent create cluster --yes"), r.start("agent create cluster --yes")} {
		run.await("Host master-2: ")
	}
	assert.Equal(t, []int{1, 1, 1}, r.counts(boots))
}

func TestBMCsOfTheConfigsAreMatchedByMAC(t *testing.T) {
	t.Parallel()
	s, b := newSite(t, "three-node"), bmctest.Plain("SN", "52:54:00:00:02:01")
	s.moveToLoopback()
	access := object{"address": "redfish-virtualmedia+" + serveBMC(t, b) + bmctest.SystemPath, "username": bmctest.Username, "password": bmctest.Password}
	s.set("install-config.yaml", "platform.baremetal.hosts", []object{{"name": "other", "bootMACAddress": "52-54-00-00-02-00", "bmc": access}})
	s.ok("agent boot --yes --image-url", fileServer(t, withRanges)).says("master-1: powered on", "master-0 is left out")
	s.set("bmc.yaml", "hosts", []object{
		{"hostname": "master-0", "address": "ipmi://192.0.2.1", "username": "a", "password": "marker"}, {"hostname": "master-2"},
	})
	s.run("agent validate").exits(1).says("bmc.yaml:2:", "needs Redfish", "hosts[1].address").omits("marker")
	s.set("bmc.yaml", "hosts", []object{{"hostname": "master-0", "address": "bmc.example.com", "username": "a", "password": "marker"}})
	for name, content := range s.build().files {
		assert.NotContains(t, content, "bmc.example.com", name)
	}
}

func TestBootAsksAndServesUntilEveryHostIsEjected(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	boot, keyboard := r.startOnTerminal("agent boot")
	boot.await("SN2")
	_, _ = io.WriteString(keyboard, "\n")
	boot.finish().exits(1).says("DISK TO ERASE", "nothing was changed")
	assert.Equal(t, []int{0, 0, 0}, r.counts(changes))

	boot, keyboard = r.startOnTerminal("agent boot")
	_, _ = io.WriteString(keyboard, "yes\n")
	boot.await("STATUS")
	_, _ = io.WriteString(keyboard, "\x03")
	boot.await("press Ctrl-C again")
	code, _ := fetch(t, "HEAD", r.bmcs[0].State().Boots[0])
	assert.Equal(t, 200, code)
	r.ok("agent eject")
	boot.finish().exits(0).says("Every host is ejected")
	r.hasNoSessions()
}

func TestCreateClusterEjectsEachHostInTimeAndResumes(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	const line = "agent create cluster --yes"
	first := r.start(line)
	first.await("Serving the image until")
	url := r.bmcs[0].State().Boots[0]
	service := r.serve(writingImage())
	first.await("Cluster compact.example.com: installing")
	require.NoError(t, first.Kill())
	first.finish()
	assert.Equal(t, []int{1, 1, 1}, r.counts(images))

	r.set("agent-config.yaml", "additionalNTPSources", []string{"127.0.0.1"})
	r.run(line).exits(1).says("the files have changed since hosts were booted")
	r.set("agent-config.yaml", "additionalNTPSources", nil)
	r.run(line+" --tls").exits(1).says("still read", url)
	second := r.start(line)
	second.await("Cluster compact.example.com: installing")
	code, _ := fetch(t, "HEAD", url)
	assert.Equal(t, 200, code)
	service.ShowCluster(bootedImageAgain())
	second.await("master-2: it booted the image again, so it is restarted from its disk")
	assert.Equal(t, []string{url, "disk"}, r.bmcs[2].State().Boots)
	assert.Equal(t, []int{1, 1, 0}, r.counts(images), "master-1 has only announced its reboot")
	service.ShowCluster(rendezvousRebooting())
	second.await("master-1: ejected")
	assert.Equal(t, []int{1, 0, 0}, r.counts(images), "the rendezvous host goes last")

	service.Close()
	r.runCluster(r.signers())
	password := r.read("auth/kubeadmin-password")
	second.finish().exits(0).says(password, "master-0: ejected")
	r.ok(line).says(password)
	assert.Equal(t, []string{url}, r.bmcs[0].State().Boots)

	identity := r.state().Identity.InfraEnvID
	r.run("agent destroy cluster").exits(1).says("--yes")
	r.ok("agent destroy cluster --yes").says("disks are not erased")
	assert.NoFileExists(t, r.path("auth/kubeconfig"))
	kept, _ := filepath.Glob(r.path(".bareboot/destroyed/*/state.json"))
	text, _ := os.ReadFile(kept[0])
	assert.Contains(t, string(text), identity)
	assert.Equal(t, "Off", r.bmcs[2].State().Power)
	r.run(line).exits(1).says("another identity is already running")
	assert.Equal(t, []string{url}, r.bmcs[0].State().Boots)
	r.hasNoSessions()
}

func TestCreateClusterBesideServe(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	url := r.start("agent serve").await("http://")
	service := r.serve(installStarted())
	r.run("agent create cluster --yes").exits(1).says("is already running")
	service.Close()

	r.set("bmc.yaml", "hosts.2", object{"hostname": "unused", "address": "unused"})
	r.bmcs[1].Change(func() { r.bmcs[1].DeadSlots = []string{"CD1"} })
	r.run("agent create cluster --yes").exits(1).says("master-1: insert the image: slot CD1", "Boot master-2", "by hand, from "+url)
	r.bmcs[1].Change(func() { r.bmcs[1].DeadSlots = nil })
	second := r.start("agent create cluster --yes")
	second.await("master-1: powered on")
	second.await("Host master-2: ")
	assert.Equal(t, []int{1, 1, 0}, r.counts(boots))
	service = r.serve(installStarted())
	second.await("Cluster compact.example.com: installing")
	service.ShowCluster(installFailed("Unable to read from the discovery media."))
	second.finish().exits(5).says("master-1 failed because its media went away; start over with `bareboot agent destroy cluster`", "still in master-0")

	// master-2 was booted by hand, and nothing answers while the rendezvous host reboots.
	service.Close()
	r.set("bmc.yaml", "hosts.2", object{"hostname": "master-2", "address": r.urls[2]})
	r.run("agent create cluster --yes --timeout 3s").exits(5)
	assert.Equal(t, []int{1, 1, 0}, r.counts(boots))
	r.hasNoSessions()
}
