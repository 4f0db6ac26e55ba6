package agent_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/bareboot/bareboot/agent"
	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/internal/testutil/isotest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
	"github.com/bareboot/bareboot/internal/testutil/testca"
)

var (
	// scratch holds the directories of all tests and examples.
	scratch string
	// fakeRelease is the pull spec of a 4.20.2 in a registry on loopback.
	fakeRelease string
	// apiAddresses has the loopback address of each running fake API, by the name and port that clients ask the proxy for.
	apiAddresses sync.Map
)

func TestMain(m *testing.M) {
	scratch = must(os.MkdirTemp("", "bareboot-agent-test-"))
	defer os.RemoveAll(scratch)
	// Through a proxy, no resolver is asked for an API's name, and no request leaves this machine.
	proxy := httptest.NewServer(http.HandlerFunc(tunnelToAPI))
	defer proxy.Close()
	for name, value := range map[string]string{"HTTP_PROXY": proxy.URL, "HTTPS_PROXY": proxy.URL, "NO_PROXY": "localhost"} {
		check(os.Setenv(name, value))
	}
	registry := httptest.NewServer(releasetest.NewRegistry(scratch))
	defer registry.Close()
	base := filepath.Join(scratch, "base.iso")
	check(isotest.Write(base, isotest.Options{Architecture: "x86_64"}))
	release := releasetest.Release{Version: "4.20.2", ISOs: map[string]string{"x86_64": base}}
	fakeRelease = must(release.Push(registry.Listener.Addr().String())).ByTag
	m.Run()
}

// check panics because examples have no testing.T.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func tunnelToAPI(w http.ResponseWriter, r *http.Request) {
	address, isRunning := apiAddresses.Load(r.Host)
	if !isRunning {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	api, err := net.Dial("tcp", address.(string))
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer api.Close()
	client, _, _ := http.NewResponseController(w).Hijack()
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(api, client) }()
	_, _ = io.Copy(client, api)
}

const (
	hostMAC = "52:54:00:00:01:00"

	installConfig = `apiVersion: v1
metadata: {name: %s}
baseDomain: example.com
controlPlane: {name: master, replicas: 1}
compute: [{name: worker, replicas: 0}]
networking: {machineNetwork: [{cidr: 127.0.0.0/8}]}
platform: {none: {}}
pullSecret: '{"auths":{"own.example.com":{"auth":"dXNlcjpwYXNzd29yZA=="}}}'
`
	agentConfig = `apiVersion: v1beta1
rendezvousIP: %s
hosts: [{hostname: sno-0, interfaces: [{name: eth0, macAddress: "%s"}]}]
`
)

// fakeSite is an asset directory, and its one server. All its addresses are on loopback.
// Once the server is powered on, it is an installed cluster.
type fakeSite struct {
	agent.Options
	domain, rendezvous string
	bmc                *bmctest.BMC
	// hangs keeps the cluster from coming up.
	hangs bool

	bmcServer *httptest.Server
	isOn      atomic.Bool
	api       io.Closer
}

func newFakeSite(cluster string) *fakeSite {
	s := &fakeSite{domain: cluster + ".example.com", rendezvous: assistedtest.Address(), bmc: bmctest.Plain("SN0", hostMAC)}
	s.Options = agent.Options{Dir: must(os.MkdirTemp(scratch, "site")), CacheDir: filepath.Join(scratch, "cache"), Release: fakeRelease}
	s.bmc.Machine = s
	s.bmcServer = httptest.NewServer(s.bmc)
	s.write("install-config.yaml", fmt.Sprintf(installConfig, cluster))
	s.write("agent-config.yaml", fmt.Sprintf(agentConfig, s.rendezvous, hostMAC))
	s.write("bmc.yaml", fmt.Sprintf("hosts: [{hostname: sno-0, address: %q, username: %s, password: %s}]",
		s.bmcServer.URL, bmctest.Username, bmctest.Password))
	return s
}

// parallelSite makes a test parallel, and gives it a cluster name of its own.
func parallelSite(t *testing.T) *fakeSite {
	t.Parallel()
	s := newFakeSite("c" + strings.ToLower(rand.Text()))
	t.Cleanup(s.Close)
	return s
}

func (s *fakeSite) Close() {
	s.bmcServer.Close()
	check(s.PowerOff())
}

func (s *fakeSite) path(name string) string { return filepath.Join(s.Dir, name) }

func (s *fakeSite) read(name string) string { return string(must(os.ReadFile(s.path(name)))) }

func (s *fakeSite) write(name, text string) { check(os.WriteFile(s.path(name), []byte(text), 0o600)) }

func (s *fakeSite) replace(name, old, replacement string) {
	s.write(name, strings.ReplaceAll(s.read(name), old, replacement))
}

func (s *fakeSite) Insert(string) error { return nil }
func (s *fakeSite) Eject() error        { return nil }
func (s *fakeSite) IsOn() bool          { return s.isOn.Load() }

func (s *fakeSite) PowerOn() error {
	s.isOn.Store(true)
	if s.hangs {
		return nil
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	api := kubetest.ServeStandin(listener, must(kubetest.SignersOf(s.Dir)), "api."+s.domain)
	check(api.Apply(append(kubetest.Installed(s.domain, testca.New().PEM()), kubetest.Node("sno-0", "master", s.rendezvous))...))
	s.api = api
	apiAddresses.Store("api."+s.domain+":6443", listener.Addr().String())
	return nil
}

func (s *fakeSite) PowerOff() error {
	s.isOn.Store(false)
	apiAddresses.Delete("api." + s.domain + ":6443")
	if s.api != nil {
		s.api.Close()
	}
	return nil
}
