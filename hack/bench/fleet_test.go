//go:build bench && linux

package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

const manySites = 1000

// fleet returns a directory of single-node sites, each with its own name, MAC, addresses and BMC.
func (f fixture) fleet(sites int) string {
	dir := f.empty(fmt.Sprint("fleet-", sites))
	example, err := testenv.Example("single-node")
	require.NoError(f.b, err)
	write := func(name, text string) {
		require.NoError(f.b, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(f.b, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	write("bareboot.yaml", "release: "+f.ByTag+"\n")
	for i := range sites {
		name, network := fmt.Sprintf("site-%04d", i), fmt.Sprintf("127.%d.%d.", 1+i/250, i%250)
		own := strings.NewReplacer("name: sno\n", "name: "+name+"\n", "192.168.111.", network, "00:01:00", fmt.Sprintf("%02x:%02x:00", i/256, i%256))
		for _, file := range []string{"install-config.yaml", "agent-config.yaml"} {
			text, err := fs.ReadFile(example, file)
			require.NoError(f.b, err)
			write(name+"/"+file, own.Replace(string(text)))
		}
		write(name+"/bareboot.yaml", "extends: ../bareboot.yaml\n")
		write(name+"/bmc.yaml", "hosts: [{hostname: sno-0, address: "+network+"10, username: root, password: not-a-real-one}]\n")
	}
	return dir
}

func BenchmarkFleetValidate(b *testing.B) {
	f := newFixture(b, 0)
	few, many := f.fleet(manySites/10), f.fleet(manySites)
	all := func(dir string) func() cost {
		return func() cost { return f.measure(bareboot, "fleet", "validate", "--dir", dir) }
	}
	c := medians(3, all(many), all(few), func() cost {
		return f.measure("sh", "-ec", `for site in "$1"/*/; do "$0" agent validate --dir "$site"; done`, bareboot, many)
	})
	b.ReportMetric(c[0].seconds, "s")
	b.ReportMetric(c[0].mib, "MiB")
	atMost(b, "x-single-runs", c[0].seconds/c[2].seconds, 0.2)
	atMost(b, "x-tenth", c[0].seconds/c[1].seconds, 11)
}

// giveIdentities spares the minutes that a thousand sets of keys would take.
func giveIdentities(b *testing.B, sites []string) {
	id, err := identity.New()
	require.NoError(b, err)
	for _, dir := range sites {
		require.NoError(b, assetdir.Update(b.Context(), dir, func(state *assetdir.State) error {
			state.Identity = id
			return nil
		}))
	}
}

func BenchmarkFleetServe(b *testing.B) {
	f := newFixture(b, largeISO)
	dir := f.fleet(manySites)
	sites, _ := filepath.Glob(dir + "/site-*")
	giveIdentities(b, sites)
	ctx, stop := context.WithCancel(b.Context())
	ours := exec.CommandContext(ctx, bareboot, "fleet", "serve", "--listen", "127.0.0.1:0", "--dir", dir, "--output", "json")
	ours.Env = []string{"XDG_CACHE_HOME=" + f.dir + "/cache"}
	output, err := ours.StdoutPipe()
	require.NoError(b, err)
	b.ResetTimer()
	require.NoError(b, ours.Start())
	defer func() {
		stop()
		_ = ours.Wait()
	}()
	var served struct {
		Sites  []struct{ URL string }
		Failed int
	}
	require.NoError(b, json.NewDecoder(output).Decode(&served))
	require.Zero(b, served.Failed)
	b.ReportMetric(b.Elapsed().Seconds(), "s-to-start")
	var urls []string
	for i := range clients {
		urls = append(urls, served.Sites[i*manySites/clients].URL)
	}

	baseline := exec.CommandContext(b.Context(), "/proc/self/exe")
	baseline.Env = []string{"BENCH_SERVE_FILE=" + f.base}
	baselineURL := startServer(b, baseline)
	c := medians(pairs, func() cost { return readRanges(b, urls...) }, func() cost { return readRanges(b, baselineURL) })
	b.ReportMetric(2000/c[0].seconds, "MiB/s")
	atMost(b, "x-ServeFile-time", c[0].seconds/c[1].seconds, 1/0.9)
	atMost(b, "MiB", peakOf(b, ours), 256)
	written, _ := filepath.Glob(dir + "/*/*.iso")
	require.Empty(b, written)
	fetched, _ := filepath.Glob(f.dir + "/cache/bareboot/iso/*.iso")
	require.Len(b, fetched, 1)
}
