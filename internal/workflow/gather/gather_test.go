package gather

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh/agent"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/status"
)

const bmcPassword = "Secret-of-the-BMC"

var testIdentity = sync.OnceValues(identity.New)

// testSite is an asset directory with a built image, a fake Kubernetes API, and a rendezvous host that runs SSH.
type testSite struct {
	t          *testing.T
	dir, home  string
	id         *identity.Identity
	rendezvous string
	api        *httptest.Server
	// key opens the rendezvous host, and is what ssh names.
	key testKey
	ssh SSH
	log bytes.Buffer
}

// newSite has a rendezvous host whose agent-gather returns the files.
func newSite(t *testing.T, files map[string]string) *testSite {
	id, err := testIdentity()
	require.NoError(t, err)
	s := &testSite{t: t, dir: t.TempDir(), home: t.TempDir(), id: id, rendezvous: assistedtest.Address(), key: newKey(t, t.TempDir())}
	t.Setenv("HOME", s.home)
	t.Setenv("USERPROFILE", s.home)

	_, port, err := net.SplitHostPort(fakeHost{key: s.key, output: tarXZ(t, files)}.start(t, s.rendezvous))
	require.NoError(t, err)
	s.ssh = SSH{Keys: []string{s.key.file}, defaultPort: port}

	s.api = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		item := ""
		if path.Base(r.URL.Path) == "clusteroperators" {
			item = fmt.Sprintf(`{"kind": "ClusterOperator", "metadata": {"name": "etcd", "annotations": {"note": "saw %s"}}}`, bmcPassword)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "List", "items": [%s]}`, item)
	}))
	t.Cleanup(s.api.Close)

	dir, err := assetdir.Open(t.Context(), s.dir, func() {})
	require.NoError(t, err)
	defer dir.Close()
	dir.State.Identity = id
	dir.State.Install.RendezvousIP = netip.MustParseAddr(s.rendezvous)
	kubeconfig := fmt.Sprintf(`{current-context: a, contexts: [{name: a, context: {cluster: a}}],
		clusters: [{name: a, cluster: {server: %q}}]}`, s.api.URL)
	require.NoError(t, dir.Write(assetdir.KubeconfigFile, []byte(kubeconfig), assetdir.Secret))
	require.NoError(t, dir.Write("bmc.yaml", []byte("defaults: {password: "+bmcPassword+"}"), assetdir.Secret))
	require.NoError(t, dir.Commit())
	return s
}

func (s *testSite) write(ctx context.Context) (string, error) {
	return Write(ctx, workflow.Options{Dir: s.dir, Logger: slog.New(slog.NewTextHandler(&s.log, nil))}, s.ssh, false)
}

// gather returns the files of a new archive. None may name an option, which only the command line's output translates.
func (s *testSite) gather() map[string]string {
	name, err := s.write(s.t.Context())
	require.NoError(s.t, err)
	files := unpack(s.t, name)
	for name, content := range files {
		assert.NotRegexp(s.t, `(Options|Gather)\.[A-Z]`, content, "%s names an option", name)
	}
	return files
}

func (s *testSite) paths() (names []string) {
	require.NoError(s.t, fs.WalkDir(os.DirFS(s.dir), ".", func(name string, _ fs.DirEntry, err error) error {
		names = append(names, name)
		return err
	}))
	return names
}

// unpack returns an archive's files by their paths below its one directory, which must be named as the archive is.
func unpack(t *testing.T, archivePath string) map[string]string {
	packed, err := os.ReadFile(archivePath)
	require.NoError(t, err)
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	files := map[string]string{}
	for r := tar.NewReader(unpacked); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		require.NoError(t, err)
		name, isInside := strings.CutPrefix(header.Name, strings.TrimSuffix(filepath.Base(archivePath), ".tar.gz")+"/")
		require.True(t, isInside, header.Name)
		content, err := io.ReadAll(r)
		require.NoError(t, err)
		files[name] = string(content)
	}
}

func TestArchiveHasEverySourceAndNoSecret(t *testing.T) {
	id, err := testIdentity()
	require.NoError(t, err)
	s := newSite(t, map[string]string{
		"top/journal.log":       fmt.Sprintf("a %s b %s c %s d %s\n", bmcPassword, id.KubeadminPassword, id.KubeadminHash, id.Tokens.Agent),
		"top/etc/proxy":         "http://user:unlisted@proxy.example.com\n",
		"top/../../status.json": "climbs",
		"loose":                 "no directory",
	})
	assistedtest.StartCluster(t, s.rendezvous, "", assistedtest.Cluster{
		ID: "c1", Status: "insufficient", Events: []string{"tried " + id.KubeadminPassword},
		Hosts: []assistedtest.Host{{Name: "master-0", MAC: "52:54:00:00:00:01", Status: "known", Address: s.rendezvous + "/8"}},
	})
	files := s.gather()

	assert.ElementsMatch(t, []string{
		"service/infra-envs.json", "service/cluster.json", "service/events.json",
		"kubernetes/clusterversions.json", "kubernetes/clusteroperators.json", "kubernetes/nodes.json",
		"hosts/master-0/journal.log", "hosts/master-0/etc/proxy", "hosts/master-0/status.json", "hosts/master-0/loose",
		"status.json", "not-gathered.txt",
	}, slices.Collect(maps.Keys(files)))
	assert.Equal(t, "a <masked> b <masked> c <masked> d <masked>\n", files["hosts/master-0/journal.log"])
	assert.Equal(t, "http://user:<masked>@proxy.example.com\n", files["hosts/master-0/etc/proxy"])
	assert.Contains(t, files["service/cluster.json"], `"status": "insufficient"`)
	assert.Contains(t, files["service/events.json"], `"message": "tried <masked>"`)
	assert.Contains(t, files["kubernetes/clusteroperators.json"], `"note": "saw <masked>"`)
	assert.Contains(t, files["status.json"], `"name": "master-0"`)
	assert.Empty(t, files["not-gathered.txt"])
	assert.Contains(t, s.log.String(), "Gathered host master-0")
}

func TestFailuresAreListed(t *testing.T) {
	s := newSite(t, map[string]string{"top/journal.log": "booted"})
	s.api.Close()
	assistedtest.StartScripted(t, s.rendezvous)
	whole := tarXZ(t, map[string]string{"top/journal.log": "booted"})
	want := []string{
		"Not gathered: the service at " + s.rendezvous + ":8090: it answers HTTP 503",
		"Not gathered: Kubernetes at " + s.api.URL + ": the connection is refused",
	}
	addHost := func(address, cause string) {
		s.ssh.Hosts = append(s.ssh.Hosts, address)
		want = append(want, "Not gathered: host "+address+": "+cause)
	}
	const loopback, dropped = "127.0.0.1", "the connection was cut short"
	addHost(fakeHost{key: newKey(t, t.TempDir())}.start(t, loopback), "it accepts none of the SSH keys")
	addHost(fakeHost{key: s.key, hangsUp: true}.start(t, loopback), dropped)
	addHost(serve(t, "tcp", loopback+":0", func(net.Conn) {}), dropped)
	addHost(fakeHost{key: s.key, output: whole[:len(whole)/2]}.start(t, loopback), dropped)
	addHost(fakeHost{key: s.key}.start(t, loopback), "agent-gather returned no archive, which is normal once the host has booted from its disk")
	files := s.gather()

	assert.ElementsMatch(t, want, strings.Split(strings.TrimSpace(files["not-gathered.txt"]), "\n"))
	assert.Equal(t, "booted", files["hosts/"+s.rendezvous+"/journal.log"])
	assert.Contains(t, s.log.String(), "it accepts none of the SSH keys; use Gather.Keys with the private key of sshKey")
}

func TestServiceWithoutACluster(t *testing.T) {
	s := newSite(t, nil)
	assistedtest.StartCluster(t, s.rendezvous, "", assistedtest.Cluster{})
	files := s.gather()
	assert.Equal(t, "[]\n", files["service/infra-envs.json"])
	assert.NotContains(t, files, "service/cluster.json")
	assert.Empty(t, files["not-gathered.txt"])
}

func TestServiceOfAnotherCluster(t *testing.T) {
	s := newSite(t, nil)
	s.api.Close()
	s.ssh.Hosts = []string{fakeHost{key: s.key, output: tarXZ(t, map[string]string{"top/journal.log": ""})}.start(t, "127.0.0.1")}
	assistedtest.StartCluster(t, s.rendezvous, "another token", assistedtest.Cluster{ID: "c1"})
	files := s.gather()
	assert.Contains(t, files["not-gathered.txt"], "another cluster's identity")
	assert.Contains(t, files["status.json"], "use the asset directory that built the image")
}

func TestDefaultKeys(t *testing.T) {
	s := newSite(t, map[string]string{"top/journal.log": "by the agent's key"})
	keyring := agent.NewKeyring()
	require.NoError(t, keyring.Add(agent.AddedKey{PrivateKey: s.key.private}))
	s.ssh.Keys = nil
	s.ssh.AgentSocket = serve(t, "unix", filepath.Join(t.TempDir(), "a"), func(conn net.Conn) { _ = agent.ServeAgent(keyring, conn) })
	inHome := newKey(t, filepath.Join(s.home, ".ssh"))
	require.NoError(t, os.WriteFile(filepath.Join(s.home, ".ssh", "id_a.pub"), []byte("not a private key"), 0o600))
	other := fakeHost{key: inHome, output: tarXZ(t, map[string]string{"top/journal.log": "by the key in ~/.ssh"})}.start(t, "127.0.0.1")
	s.ssh.Hosts = []string{other}

	assert.Subset(t, s.gather(), map[string]string{
		"hosts/" + s.rendezvous + "/journal.log":                        "by the agent's key",
		"hosts/" + strings.Replace(other, ":", "_", 1) + "/journal.log": "by the key in ~/.ssh",
	})
}

func TestErrorsLeaveNoArchive(t *testing.T) {
	s := newSite(t, nil)
	s.api.Close()
	before := s.paths()

	_, err := s.write(t.Context())
	assert.ErrorContains(t, err, "nothing could be gathered; on a host's console")

	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = s.write(canceled)
	assert.ErrorIs(t, err, context.Canceled)

	s.ssh.Keys = []string{filepath.Join(s.home, "missing")}
	_, err = s.write(t.Context())
	require.ErrorIs(t, err, fs.ErrNotExist)
	_, advice := hint.Split(err)
	assert.Contains(t, advice, "leave out "+string(option.SSHKeys))

	assert.Equal(t, before, s.paths())
	_, err = Write(t.Context(), workflow.Options{Dir: t.TempDir()}, SSH{}, false)
	assert.ErrorContains(t, err, "no image")
}

func TestHostAddresses(t *testing.T) {
	report := status.Report{Hosts: []status.Host{
		{Name: "a", Addresses: []string{"192.0.2.1", "fe80::1", "2001:db8::1"}},
		{Name: "b", Addresses: []string{"192.0.2.1", "192.0.2.2"}},
		{Name: "c"},
	}}
	assert.Equal(t, map[string][]string{
		"a": {"192.0.2.1", "2001:db8::1"}, "b": {"192.0.2.2"}, "192.0.2.3:2222": {"192.0.2.3:2222"}, "192.0.2.4": {"192.0.2.4"},
	}, hostAddresses(report, []string{"192.0.2.2", "192.0.2.3:2222"}, netip.MustParseAddr("192.0.2.4")))
}

func TestASlowHostHoldsNoLockAndNoFile(t *testing.T) {
	s := newSite(t, nil)
	before := s.paths()
	connected, release := make(chan struct{}), make(chan struct{})
	s.ssh.Hosts = []string{serve(t, "tcp", "127.0.0.1:0", func(net.Conn) {
		close(connected)
		<-release
	})}
	var written string
	done := make(chan error, 1)
	go func() {
		var err error
		written, err = s.write(t.Context())
		done <- err
	}()
	select {
	case <-connected:
	case err := <-done:
		t.Fatalf("gather ended before it connected: %v", err)
	}

	assert.Equal(t, before, s.paths(), "a kill would leave these")
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	assert.NoError(t, assetdir.Update(ctx, s.dir, func(state *assetdir.State) error {
		state.Install.HostCount = 7
		return nil
	}))

	close(release)
	require.NoError(t, <-done)
	state, err := assetdir.ReadState(s.dir)
	require.NoError(t, err)
	assert.Equal(t, 7, state.Install.HostCount, "what another run saved meanwhile")
	assert.ElementsMatch(t, append(before, filepath.Base(written)), s.paths())
	assert.Contains(t, unpack(t, written), "kubernetes/nodes.json")
}
