package gather

import (
	"archive/tar"
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"
	"golang.org/x/crypto/ssh"
)

// testKey is a key pair whose private half is also in a file.
type testKey struct {
	ssh.Signer
	private ed25519.PrivateKey
	file    string
}

func newKey(t *testing.T, dir string) testKey {
	_, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	require.NoError(t, err)
	file := filepath.Join(dir, "id_ed25519")
	require.NoError(t, os.MkdirAll(dir, 0o700))
	require.NoError(t, os.WriteFile(file, pem.EncodeToMemory(block), 0o600))
	return testKey{signer, private, file}
}

// serve calls handle for each connection, until the test ends. It returns the listener's address.
func serve(t *testing.T, network, address string, handle func(net.Conn)) string {
	listener, err := net.Listen(network, address)
	if err != nil {
		t.Skipf("this system cannot listen on %s: %v", address, err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// fakeHost is an SSH server that lets core in with one key, and runs only `agent-gather -O`.
type fakeHost struct {
	key    testKey
	output []byte
	// hangsUp drops the connection when a key is offered.
	hangsUp bool
}

func (h fakeHost) start(t *testing.T, ip string) (address string) {
	hostKey := newKey(t, t.TempDir())
	return serve(t, "tcp", ip+":0", func(conn net.Conn) {
		config := &ssh.ServerConfig{PublicKeyCallback: func(client ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			if h.hangsUp {
				conn.Close()
			}
			if client.User() != "core" || !bytes.Equal(key.Marshal(), h.key.PublicKey().Marshal()) {
				return nil, errors.New("unknown key")
			}
			return nil, nil
		}}
		config.AddHostKey(hostKey)
		_, channels, requests, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		for channel := range channels {
			h.runSession(channel)
		}
	})
}

func (h fakeHost) runSession(channel ssh.NewChannel) {
	session, requests, err := channel.Accept()
	if err != nil {
		return
	}
	defer session.Close()
	for request := range requests {
		var exec struct{ Command string }
		isKnown := request.Type == "exec" && ssh.Unmarshal(request.Payload, &exec) == nil && exec.Command == "agent-gather -O"
		_ = request.Reply(isKnown, nil)
		if isKnown {
			_, _ = session.Write(h.output)
			return
		}
	}
}

// tarXZ packs files after a directory and a symbolic link, which gather must leave out.
func tarXZ(t *testing.T, files map[string]string) []byte {
	var packed bytes.Buffer
	compressor, err := xz.NewWriter(&packed)
	require.NoError(t, err)
	w := tar.NewWriter(compressor)
	require.NoError(t, w.WriteHeader(&tar.Header{Name: "top/", Typeflag: tar.TypeDir}))
	require.NoError(t, w.WriteHeader(&tar.Header{Name: "top/link", Typeflag: tar.TypeSymlink, Linkname: "journal.log"}))
	for name, content := range files {
		require.NoError(t, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))}))
		_, err := w.Write([]byte(content))
		require.NoError(t, err)
	}
	require.NoError(t, errors.Join(w.Close(), compressor.Close()))
	return packed.Bytes()
}
