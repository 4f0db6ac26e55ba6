package assisted

import (
	"crypto/sha256"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/data"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
	"github.com/bareboot/bareboot/pkg/version"
)

// scriptHost runs the hosts' own script for each connection, as its socket unit does.
type scriptHost struct {
	address      netip.Addr
	root, script string
}

func startScriptHost(t *testing.T, tokens identity.Tokens, topics map[string]string) scriptHost {
	bash := testenv.Program(t, "bash")
	testenv.Program(t, "sha256sum")
	h := scriptHost{address: netip.MustParseAddr(assistedtest.Address()), root: t.TempDir()}
	script, err := data.Host.ReadFile("host/usr/local/bin/bareboot-status")
	require.NoError(t, err)
	h.script = strings.NewReplacer("/etc/bareboot/", "./", "/run/bareboot/", "./").Replace(string(script))
	hash := fmt.Appendf(nil, "%x\n", sha256.Sum256([]byte(tokens.Status())))
	require.NoError(t, os.WriteFile(filepath.Join(h.root, "status-token.sha256"), hash, 0o600))
	require.NoError(t, os.Mkdir(filepath.Join(h.root, "status"), 0o700))
	for topic, text := range topics {
		require.NoError(t, os.WriteFile(filepath.Join(h.root, "status", topic), []byte(text+"\n"), 0o600))
	}
	listener, err := net.Listen("tcp", netip.AddrPortFrom(h.address, StatusPort).String())
	if err != nil {
		t.Skipf("this system has only one loopback address: %v", err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			command := exec.Command(bash, "-c", h.script)
			command.Dir, command.Stdin, command.Stdout = h.root, conn, conn
			_ = command.Run()
			conn.Close()
		}
	}()
	return h
}

func (h scriptHost) ask(t *testing.T, tokens identity.Tokens) ([]Notice, error) {
	return NewClient(h.address, version.Version{}, "", tokens).Notices(t.Context(), h.address)
}

func TestAHostServesItsNotices(t *testing.T) {
	tokens := identity.Tokens{Watcher: "ours"}
	host := startScriptHost(t, tokens, map[string]string{
		"40-install":      "Waiting for 100% of $(them)\n  café \\n",
		"41-registration": "PROBLEM: cannot reach http://me:secret@proxy",
	})
	notices, err := host.ask(t, tokens)
	require.NoError(t, err)
	require.Len(t, notices, 3)
	assert.Equal(t, []Notice{{"40-install", "Waiting for 100% of $(them)"}, {"40-install", `café \n`}}, notices[:2])
	problem, ok := notices[2].Problem()
	assert.True(t, ok)
	assert.Regexp(t, "^cannot reach http://", problem)
	assert.NotContains(t, problem, "secret")

	_, err = host.ask(t, identity.Tokens{Watcher: "another cluster's"})
	assert.ErrorIs(t, err, ErrForeign)
	require.NoError(t, os.Remove(filepath.Join(host.root, "status-token.sha256")))
	_, err = host.ask(t, tokens)
	assert.ErrorIs(t, err, ErrForeign, "a host without a hash answers nobody")
}

func TestNoticesAreBounded(t *testing.T) {
	notices, err := startScriptHost(t, identity.Tokens{}, nil).ask(t, identity.Tokens{})
	require.NoError(t, err)
	assert.Empty(t, notices)

	long := strings.Repeat(strings.Repeat("x", 3000)+"\n", 100)
	notices, err = startScriptHost(t, identity.Tokens{}, map[string]string{"a": long, "b": "last"}).ask(t, identity.Tokens{})
	require.NoError(t, err)
	require.Len(t, notices, 17)
	assert.Len(t, notices[0].Text, 1000)
	assert.Equal(t, Notice{"b", "last"}, notices[16])
}

func TestTheSocketUnitHasTheStatusPort(t *testing.T) {
	unit, err := data.Host.ReadFile("host/etc/systemd/system/bareboot-status.socket")
	require.NoError(t, err)
	assert.Contains(t, string(unit), fmt.Sprintf("\nListenStream=%d\n", StatusPort))
}
