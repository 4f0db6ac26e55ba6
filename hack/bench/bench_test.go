//go:build bench && linux

// Package bench measures the built program against its targets, as ratios within one run.
package bench

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bareboot/bareboot/internal/testutil/isotest"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

const (
	pairs     = 15
	memoryMiB = 64
	largeISO  = 1_200_000_000
)

var bareboot = filepath.Join(testenv.Root(), "bin", "bareboot")

// forgetProgram has it read from disk, as an installed one is. Of a file that was
// just written, Linux maps pages that are never used, and counts them as resident.
func forgetProgram() {
	if program, err := os.Open(bareboot); err == nil {
		_ = errors.Join(program.Sync(), unix.Fadvise(int(program.Fd()), 0, 0, unix.FADV_DONTNEED), program.Close())
	}
}

// fixture is a base ISO, and a release with it in a loopback registry.
type fixture struct {
	releasetest.Pushed
	b               *testing.B
	dir, base, host string
	isLarge         bool
	env             []string
}

func emptyFixture(b *testing.B) fixture {
	// /tmp may be in memory.
	dir, err := os.MkdirTemp("/var/tmp", "bareboot-bench-")
	require.NoError(b, err)
	b.Cleanup(func() { os.RemoveAll(dir) })
	return fixture{b: b, dir: dir, base: dir + "/base.iso"}
}

func newFixture(b *testing.B, size int64) fixture { return emptyFixture(b).withRelease(size) }

func (f fixture) withRelease(size int64) fixture {
	b := f.b
	f.isLarge = size == largeISO
	require.NoError(b, isotest.Write(f.base, isotest.Options{RootfsSize: size}))
	registry := http.NewServeMux()
	registry.Handle("/", releasetest.NewRegistry(f.dir))
	// That one hashes a blob before it sends it, which no real one does, and which would bring every ratio towards 1.
	registry.HandleFunc("GET /v2/ocp/components/blobs/{digest}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, filepath.Join(f.dir, "sha256", strings.TrimPrefix(r.PathValue("digest"), "sha256:")))
	})
	server := httptest.NewServer(registry)
	b.Cleanup(server.Close)
	f.host = server.Listener.Addr().String()
	var err error
	f.Pushed, err = releasetest.Release{Version: "4.20.2", ISOs: map[string]string{"x86_64": f.base}}.Push(f.host)
	require.NoError(b, err)
	return f
}

// assets returns a fresh asset directory.
func (f fixture) assets(hosts int) string {
	dir := f.empty("assets")
	for name, text := range testenv.LargeCluster(hosts) {
		require.NoError(f.b, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func (f fixture) setAgentConfig(dir, key string, value any) {
	path := filepath.Join(dir, "agent-config.yaml")
	text, err := os.ReadFile(path)
	require.NoError(f.b, err)
	require.NoError(f.b, os.WriteFile(path, []byte(testenv.SetYAML(f.b, string(text), key, value)), 0o600))
}

func (f fixture) empty(name string) string {
	dir := filepath.Join(f.dir, name)
	require.NoError(f.b, os.RemoveAll(dir))
	require.NoError(f.b, os.Mkdir(dir, 0o700))
	return dir
}

type cost struct{ seconds, mib float64 }

// touchMemory makes the hypervisor back the free memory. A hypervisor that reclaims idle
// pages makes any run that touches them two to five times slower.
func touchMemory(b *testing.B, size int) {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_POPULATE)
	require.NoError(b, err)
	require.NoError(b, unix.Munmap(memory))
}

// measure runs a command on a quiet disk. GNU time reports the command's peak memory, whereas wait4 would report this process's.
func (f fixture) measure(line ...string) cost {
	require.NoError(f.b, exec.Command("sync").Run())
	if f.isLarge {
		touchMemory(f.b, 2*largeISO)
	}
	command := exec.Command("/usr/bin/time", append([]string{"--format=%M", "--output=" + f.dir + "/peak"}, line...)...)
	command.Env = []string{"XDG_CACHE_HOME=" + f.dir + "/cache", "HOME=" + f.dir, "HTTPS_PROXY=http://127.0.0.1:1", "PATH=" + os.Getenv("PATH")}
	command.Env = append(command.Env, f.env...)
	start := time.Now()
	output, err := command.CombinedOutput()
	seconds := time.Since(start).Seconds()
	require.NoError(f.b, err, string(output))
	peak, _ := os.ReadFile(f.dir + "/peak")
	kib, _ := strconv.ParseFloat(strings.TrimSpace(string(peak)), 64)
	return cost{seconds, kib / 1024}
}

func (f fixture) create(what string, hosts int, more ...string) cost {
	return f.measure(append([]string{bareboot, "agent", "create", what, "--release", f.ByTag, "--dir", f.assets(hosts)}, more...)...)
}

// medians runs the contenders in turn, and returns each one's median time and highest memory.
// A first round warms the caches, and the order rotates, since a run slows the one after it.
func medians(rounds int, contenders ...func() cost) []cost {
	times := make([][]float64, len(contenders))
	result := make([]cost, len(contenders))
	for round := range rounds + 1 {
		for turn := range contenders {
			i := (turn + round) % len(contenders)
			c := contenders[i]()
			if round > 0 {
				times[i] = append(times[i], c.seconds)
				result[i].mib = max(result[i].mib, c.mib)
			}
		}
	}
	for i := range result {
		slices.Sort(times[i])
		result[i].seconds = times[i][rounds/2]
	}
	return result
}

func atMost(b *testing.B, unit string, value, limit float64) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(value, unit)
	b.Cleanup(func() {
		if b.Failed() { // and so prints no metrics
			b.Logf("%s is %.2f", unit, value)
		}
	})
	if value > limit {
		b.Errorf("%s is %.2f, over the target of %.2f", unit, value, limit)
	}
}
