package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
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

const (
	rackCluster = "compact.example.com"
	createYes   = "agent create cluster --yes"
)

// rack is three hosts, each with a fake BMC. All its addresses are on loopback.
type rack struct {
	builtSite
	bmcs []*bmctest.BMC
	urls []string
}

func serveBMC(t testing.TB, b *bmctest.BMC) string {
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	return server.URL
}

func rackMAC(i int) string { return fmt.Sprint("52:54:00:00:00:1", i) }

func newRack(t testing.TB) rack {
	r := rack{builtSite: builtSite{newSite(t, "three-node"), assistedtest.Address(), ""}}
	r.api = r.rendezvous + ":6443"
	// Through a proxy, no resolver is asked for the API's name.
	r.env = append(r.env, "HTTPS_PROXY="+tunnelTo(t, r.api))
	r.set("install-config.yaml", "platform", object{"none": object{}})
	r.set("install-config.yaml", "networking.machineNetwork", []object{{"cidr": "127.0.0.0/8"}})
	var hosts, entries []object
	for i := range 3 {
		name := fmt.Sprint("master-", i)
		mac := rackMAC(i)
		r.bmcs = append(r.bmcs, bmctest.Plain(fmt.Sprint("SN", i), "52:54:00:ff:00:00", mac))
		r.urls = append(r.urls, serveBMC(t, r.bmcs[i]))
		hosts = append(hosts, object{"hostname": name, "interfaces": []object{{"name": "eth0", "macAddress": mac}}})
		entries = append(entries, object{"hostname": name, "address": r.urls[i]})
	}
	r.write("agent-config.yaml", "apiVersion: v1beta1\nrendezvousIP: "+r.rendezvous+"\n")
	r.set("agent-config.yaml", "hosts", hosts)
	r.set("bmc.yaml", "hosts", entries)
	r.set("bmc.yaml", "defaults", object{"username": bmctest.Username, "passwordEnv": "BMC_PASSWORD"})
	r.env = append(r.env, "BMC_PASSWORD="+bmctest.Password)
	return r
}

func newSingleNode(t testing.TB) rack {
	r := newRack(t)
	r.bmcs = r.bmcs[:1]
	r.set("install-config.yaml", "controlPlane.replicas", 1)
	r.set("agent-config.yaml", "hosts", []object{{"hostname": "master-0", "interfaces": []object{{"name": "eth0", "macAddress": rackMAC(0)}}}})
	r.set("bmc.yaml", "hosts", []object{{"hostname": "master-0", "address": r.urls[0]}})
	return r
}

// tunnelTo returns a proxy that forwards every connection to one address.
func tunnelTo(t testing.TB, address string) string {
	return tunnelBy(t, func(string) string { return address })
}

// tunnelBy returns a proxy that forwards each connection to the address of the host that is asked for.
func tunnelBy(t testing.TB, addressOf func(host string) string) string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		far, err := net.Dial("tcp", addressOf(r.URL.Hostname()))
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near) }()
		_, _ = io.Copy(near, far)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

// counts returns the length of one list in the state of each BMC.
func (r rack) counts(of func(bmctest.State) []string) (counts []int) {
	for _, b := range r.bmcs {
		counts = append(counts, len(of(b.State())))
	}
	return counts
}

func (r rack) hasNoSessions() {
	for _, b := range r.bmcs {
		assert.Zero(r.t, b.State().Sessions)
	}
}

func boots(s bmctest.State) []string { return s.Boots }

func images(s bmctest.State) []string { return s.Images }

func changes(s bmctest.State) []string { return s.Changes }

func fetch(t testing.TB, method, url string, header ...string) (int, string) {
	request, err := http.NewRequest(method, url, nil)
	require.NoError(t, err)
	if len(header) > 0 {
		request.Header.Set(header[0], header[1])
	}
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}).RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	if method == http.MethodHead {
		return response.StatusCode, fmt.Sprint(response.ContentLength)
	}
	return response.StatusCode, string(body)
}

func fileServer(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL + "/images/agent.iso"
}

func withRanges(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader("an image"))
}

// hostsAt returns the rack's hosts in one status and stage.
func (r rack) hostsAt(status, stage string) (hosts []assistedtest.Host) {
	for i := range r.bmcs {
		hosts = append(hosts, master(i, status, stage))
	}
	return hosts
}

// serveAPI serves the rack's Kubernetes API, without any object.
func (r rack) serveAPI(signers kubetest.Signers) *kubetest.Standin {
	listener, err := net.Listen("tcp", r.api)
	require.NoError(r.t, err)
	api := kubetest.ServeStandin(listener, signers, "api."+rackCluster)
	r.t.Cleanup(func() { api.Close() })
	return api
}

// runCluster serves an installed cluster that has the rack's first host as a Node.
func (r rack) runCluster(signers kubetest.Signers) *kubetest.Standin {
	api := r.serveAPI(signers)
	require.NoError(r.t, api.Apply(append(kubetest.Installed(rackCluster, testca.New().PEM()), kubetest.Node("master-0", "master", r.rendezvous))...))
	return api
}

func (r rack) powerOn() {
	for _, b := range r.bmcs {
		b.Change(func() { b.System()["PowerState"] = "On" })
	}
}

// changesNothing runs a command that must fail without a write to any BMC.
func (r rack) changesNothing(line string, more ...string) result {
	r.t.Helper()
	before := r.counts(changes)
	result := r.run(line, more...).exits(1)
	assert.Equal(r.t, before, r.counts(changes), result.all())
	return result
}

// joinable serves a running cluster that nodes can be added to, under a name and an id.
func (r rack) joinable(name, id string) (*kubetest.Standin, string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(r.t, err)
	api := kubetest.ServeStandin(listener, r.signers(), "127.0.0.1")
	r.t.Cleanup(func() { api.Close() })
	objects := runningCluster(name, "4.20.2", fakeRelease(r.t, "4.20.2").ByDigest)
	objects[0]["spec"] = object{"clusterID": id}
	require.NoError(r.t, api.Apply(objects...))
	kubeconfig := filepath.Join(r.t.TempDir(), "kubeconfig")
	text := strings.ReplaceAll(r.read(assetdir.KubeconfigFile), "api."+rackCluster+":6443", listener.Addr().String())
	require.NoError(r.t, os.WriteFile(kubeconfig, []byte(text), 0o600))
	return api, kubeconfig
}
