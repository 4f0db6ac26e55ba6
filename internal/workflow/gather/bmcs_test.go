package gather

import (
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/bmcrecord"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
)

func startBMC(t *testing.T) *httptest.Server {
	b := bmctest.Plain("CZ2D1A0B3C", "52:54:00:00:01:00")
	b.System()["Id"] = "payroll"
	server := httptest.NewUnstartedServer(b)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

func gatherBMCs(t *testing.T, dir string, ssh SSH, hosts string, args ...any) (string, error) {
	text := "defaults: {username: admin, passwordEnv: BMC_PASSWORD}\nhosts: [" + fmt.Sprintf(hosts, args...) + "]"
	require.NoError(t, os.WriteFile(filepath.Join(dir, config.BMCFile), []byte(text), 0o600))
	getenv := func(name string) string {
		return map[string]string{"BMC_PASSWORD": bmctest.Password, "OTHER": "format"}[name]
	}
	return Write(t.Context(), workflow.Options{Dir: dir, Getenv: getenv}, ssh, true)
}

func TestEachBMCIsRecordedWithOnlyItsFile(t *testing.T) {
	pinned := startBMC(t)
	name, err := gatherBMCs(t, t.TempDir(), SSH{}, `
  {hostname: payroll, address: %q, fingerprint: "%x"},
  {macAddress: 52-54-00-00-02-00, address: %q},
  {hostname: locked, address: %q, disableCertificateVerification: true, passwordEnv: OTHER},
  {hostname: unset, address: "127.0.0.1:1", passwordEnv: NO_SUCH}`,
		pinned.URL, sha256.Sum256(pinned.Certificate().Raw), startBMC(t).URL, startBMC(t).URL)
	require.NoError(t, err)
	files := unpack(t, name)
	require.Equal(t, []string{"bmc/1.json", "bmc/2.json", "bmc/3.json", "not-gathered.txt"}, slices.Sorted(maps.Keys(files)))
	for name, want := range map[string]string{"bmc/1.json": `^\[\]$`, "bmc/2.json": "not trusted", "bmc/3.json": "log in: HTTP 401"} {
		recording, err := bmcrecord.Parse([]byte(files[name]))
		require.NoError(t, err, "one password is a key of the format")
		assert.Regexp(t, want, fmt.Sprint(recording.Problems))
		assert.NotRegexp(t, `payroll|CZ2D1A0B3C|52:54:00|127\.0\.0\.1|`+bmctest.Password, files[name])
	}
	assert.Contains(t, files["bmc/1.json"], bmctest.SlotPath)
	for _, want := range []string{"of 52:54:00:00:02:00: ", "of locked: HTTP 401", "of unset: the variable NO_SUCH is empty"} {
		assert.Contains(t, files["not-gathered.txt"], want)
	}
}

func TestRecordingsJoinTheLogsOnlyOnRequest(t *testing.T) {
	s := newSite(t, map[string]string{"top/journal.log": "a line"})
	name, err := gatherBMCs(t, s.dir, s.ssh, `{hostname: a, address: %q, disableCertificateVerification: true}`, startBMC(t).URL)
	require.NoError(t, err)
	with := slices.Sorted(maps.Keys(unpack(t, name)))
	without := slices.Sorted(maps.Keys(s.gather()))
	assert.Contains(t, without, "hosts/"+s.rendezvous+"/journal.log")
	assert.Equal(t, append([]string{"bmc/1.json"}, without...), with)
}

func TestBMCsThatCannotBeRecorded(t *testing.T) {
	name, err := gatherBMCs(t, t.TempDir(), SSH{}, `{hostname: a, address: %q}`, startBMC(t).URL)
	assert.ErrorContains(t, err, "no BMC has answered")
	assert.Contains(t, unpack(t, name)["bmc/1.json"], "unknown authority")

	for hosts, want := range map[string]string{
		``: "lists no hosts",
		`{hostname: a, address: "ipmi://127.0.0.1"}`:                                   "bmc.yaml:2:",
		`{hostname: a, address: "127.0.0.1:1"}, {hostname: a, address: "127.0.0.1:2"}`: "hosts[1] has the hostname of an earlier entry",
	} {
		name, err := gatherBMCs(t, t.TempDir(), SSH{}, "%s", hosts)
		assert.ErrorContains(t, err, want)
		assert.Empty(t, name)
	}
}
