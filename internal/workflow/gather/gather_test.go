package gather_test

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/gather"
)

// installed returns an asset directory whose cluster answers every question with an empty list.
func installed(t *testing.T) string {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"apiVersion": "v1", "kind": "List", "items": []}`)
	}))
	t.Cleanup(api.Close)
	root := t.TempDir()
	dir, err := assetdir.Open(t.Context(), root, func() {})
	require.NoError(t, err)
	defer dir.Close()
	dir.State.Identity, err = identity.New()
	require.NoError(t, err)
	dir.State.Install.RendezvousIP = netip.MustParseAddr(assistedtest.Address())
	kubeconfig := fmt.Sprintf(`{current-context: a, contexts: [{name: a, context: {cluster: a}}],
		clusters: [{name: a, cluster: {server: %q}}]}`, api.URL)
	require.NoError(t, dir.Write(assetdir.KubeconfigFile, []byte(kubeconfig), assetdir.Secret))
	require.NoError(t, dir.Commit())
	return root
}

func filesIn(t *testing.T, root string) (names []string) {
	require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(name string, _ fs.DirEntry, err error) error {
		names = append(names, name)
		return err
	}))
	return names
}

func TestASlowHostHoldsNoLockAndNoFile(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	root := installed(t)
	before := filesIn(t, root)
	host, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer host.Close()
	var written string
	done := make(chan error, 1)
	go func() {
		var err error
		written, err = gather.Write(t.Context(), workflow.Options{Dir: root}, gather.SSH{Hosts: []string{host.Addr().String()}})
		done <- err
	}()
	require.NoError(t, host.SetDeadline(time.Now().Add(time.Minute)))
	silent, err := host.Accept()
	require.NoError(t, err)
	defer silent.Close()

	assert.Equal(t, before, filesIn(t, root), "a kill would leave these")
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	require.NoError(t, assetdir.Update(ctx, root, func(state *assetdir.State) error {
		state.Install.HostCount = 7
		return nil
	}))

	silent.Close()
	require.NoError(t, <-done)
	state, err := assetdir.ReadState(root)
	require.NoError(t, err)
	assert.Equal(t, 7, state.Install.HostCount, "what another run saved meanwhile")
	assert.ElementsMatch(t, append(before, filepath.Base(written)), filesIn(t, root))
	assert.Subset(t, namesInArchive(t, written), []string{"nodes.json", "status.json", "not-gathered.txt"})
}

func namesInArchive(t *testing.T, name string) (names []string) {
	file, err := os.Open(name)
	require.NoError(t, err)
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	require.NoError(t, err)
	for files := tar.NewReader(unpacked); ; {
		header, err := files.Next()
		if err != nil {
			return names
		}
		names = append(names, path.Base(header.Name))
	}
}
