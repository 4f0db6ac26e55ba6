//go:build bench && linux

package bench

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
	"github.com/bareboot/bareboot/pkg/config"
)

// The baseline server runs in a process of its own, as serve does.
func TestMain(m *testing.M) {
	if path := os.Getenv("BENCH_SERVE_FILE"); path != "" {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, path) }))
		fmt.Println(server.URL + "/agent.iso")
		select {}
	}
	forgetProgram()
	m.Run()
}

// startServer returns the URL on a program's first line.
func startServer(b *testing.B, command *exec.Cmd) string {
	output, err := command.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, command.Start())
	b.Cleanup(func() { _ = command.Wait() })
	url, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(b, err)
	return strings.TrimSpace(url)
}

const clients = 50

// readRanges has each client read 40 ranges of 1 MiB, from one of the URLs.
func readRanges(b *testing.B, urls ...string) cost {
	const ranges, size = 40, 1 << 20
	var group sync.WaitGroup
	start := time.Now()
	for client := range uint64(clients) {
		group.Go(func() {
			transport := &http.Transport{}
			random := rand.New(rand.NewPCG(client, 0))
			defer transport.CloseIdleConnections()
			for range ranges {
				request, _ := http.NewRequest(http.MethodGet, urls[int(client)%len(urls)], nil)
				offset := random.Int64N(largeISO - size)
				request.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+size-1))
				if response, err := transport.RoundTrip(request); assert.NoError(b, err) {
					n, _ := io.Copy(io.Discard, response.Body)
					response.Body.Close()
					assert.EqualValues(b, size, n)
				}
			}
		})
	}
	group.Wait()
	return cost{seconds: time.Since(start).Seconds()}
}

func BenchmarkServe(b *testing.B) {
	f := newFixture(b, largeISO)
	f.create("image", 3, "--base-iso", f.base)
	ours := exec.CommandContext(b.Context(), bareboot, "agent", "serve", "--listen", "127.0.0.1:0", "--dir", f.dir+"/assets")
	baseline := exec.CommandContext(b.Context(), "/proc/self/exe")
	baseline.Env = []string{"BENCH_SERVE_FILE=" + f.dir + "/assets/agent.x86_64.iso"}
	ourURL, baselineURL := startServer(b, ours), startServer(b, baseline)
	c := medians(pairs, func() cost { return readRanges(b, ourURL) }, func() cost { return readRanges(b, baselineURL) })
	b.ReportMetric(2000/c[0].seconds, "MiB/s")
	atMost(b, "x-ServeFile-time", c[0].seconds/c[1].seconds, 1/0.9)
	atMost(b, "MiB", peakOf(b, ours), memoryMiB)
}

// peakOf returns the highest memory of a program that still runs, in MiB.
func peakOf(b *testing.B, command *exec.Cmd) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid))
	var kib float64
	_, err := fmt.Sscanf(string(status[strings.Index(string(status), "VmHWM:"):]), "VmHWM: %f", &kib)
	require.NoError(b, err)
	return kib / 1024
}

func BenchmarkBoot(b *testing.B) {
	f := fixture{b: b, dir: b.TempDir()}
	image := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader("an image"))
	}))
	defer image.Close()
	boot := func(count int) func() cost {
		return func() cost {
			dir := f.assets(20)
			list := "defaults: {username: " + bmctest.Username + ", password: " + bmctest.Password + "}\nhosts:\n"
			// The gate probes the hosts' addresses, so they are moved to loopback.
			hosts, _ := os.ReadFile(dir + "/agent-config.yaml")
			require.NoError(b, os.WriteFile(dir+"/agent-config.yaml", []byte(strings.ReplaceAll(string(hosts), "10.0.", "127.9.")), 0o600))
			for _, host := range config.Load(dir, config.Sources{}).Hosts[:count] {
				controller := bmctest.Plain("SN", host.MACs()...)
				controller.Intercept = func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
					time.Sleep(200 * time.Millisecond)
					next(w, r)
				}
				server := httptest.NewServer(controller)
				defer server.Close()
				list += fmt.Sprintf("- {hostname: %s, address: %q}\n", host.Hostname, server.URL)
			}
			require.NoError(b, os.WriteFile(dir+"/bmc.yaml", []byte(list), 0o600))
			return f.measure(bareboot, "agent", "boot", "--yes", "--dir", dir, "--image-url", image.URL+"/images/agent.iso")
		}
	}
	c := medians(3, boot(20), boot(1))
	b.ReportMetric(c[0].seconds, "s")
	atMost(b, "x-one", c[0].seconds/c[1].seconds, 2)
}

func BenchmarkMedia(b *testing.B) {
	f := newFixture(b, largeISO)
	dir := f.assets(3)
	text, _ := os.ReadFile(dir + "/agent-config.yaml")
	minimal := testenv.SetYAML(b, testenv.SetYAML(b, string(text), "minimalISO", true), "bootArtifactsBaseURL", "http://192.0.2.1")
	require.NoError(b, os.WriteFile(dir+"/agent-config.yaml", []byte(minimal), 0o600))
	for _, what := range []string{"image", "pxe-files", "config-image", "cluster-manifests", "unconfigured-ignition"} {
		c := f.measure(bareboot, "agent", "create", what, "--release", f.ByTag, "--dir", dir)
		atMost(b, "MiB-"+strings.Replace(what, "image", "iso", 1), c.mib, memoryMiB)
	}
}
