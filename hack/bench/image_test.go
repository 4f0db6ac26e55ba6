//go:build bench && linux

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

// onXFS moves an empty fixture to a file system with reflinks.
func (f fixture) onXFS() fixture {
	disk, mounted := f.dir+"/disk", f.empty("xfs")
	script := `truncate --size 16G "$0" && mkfs.xfs -q -m reflink=1 "$0" && mount -o loop "$0" "$1"`
	if output, err := exec.Command("sh", "-c", script, disk, mounted).CombinedOutput(); err != nil {
		f.b.Skipf("this needs root, and a loop mount of XFS: %s", output)
	}
	f.b.Cleanup(func() { require.NoError(f.b, exec.Command("umount", mounted).Run()) })
	f.dir, f.base = mounted, mounted+"/base.iso"
	return f
}

// measureImages checks a first image, and returns the time of a rebuild as a share of a plain copy's.
func (f fixture) measureImages() float64 {
	kept := f.dir + "/kept"
	f.create("image", 3, "--base-iso", f.base)
	require.NoError(f.b, os.Rename(f.dir+"/assets", kept))
	c := medians(pairs, func() cost {
		return f.create("image", 3, "--base-iso", f.base)
	}, func() cost {
		return f.measure(bareboot, "agent", "create", "image", "--dir", kept)
	}, func() cost {
		return f.measure("sh", "-c", `cp --reflink=never "$0" "$1" && sync`, f.base, f.empty("assets")+"/copy")
	})
	f.b.ReportMetric(c[0].seconds, "s")
	f.b.ReportMetric(c[1].seconds, "s-rebuild")
	atMost(f.b, "x-copy", c[0].seconds/c[2].seconds, 1.05)
	atMost(f.b, "MiB", c[0].mib, 32)
	return c[1].seconds / c[2].seconds
}

func BenchmarkImage(b *testing.B) {
	b.ReportMetric(newFixture(b, largeISO).measureImages(), "x-copy-rebuild")
}

func BenchmarkImageOnXFS(b *testing.B) {
	atMost(b, "x-copy-rebuild", emptyFixture(b).onXFS().withRelease(largeISO).measureImages(), 0.15)
}

func BenchmarkCacheFill(b *testing.B) { newFixture(b, largeISO).measureFill() }

// Many processors lack the instructions for SHA-256. The variable applies to oc too.
func BenchmarkCacheFillWithSlowSHA(b *testing.B) {
	f := newFixture(b, largeISO)
	f.env = []string{"GODEBUG=cpu.sha=off"}
	f.measureFill()
}

// Both builds make a minimal ISO. A full one would be written after the hypervisor has
// taken its pages back, in the slower build only, and that would count as the fill's time.
func (f fixture) measureFill() {
	blobs, _ := filepath.Glob(f.dir + "/sha256/*")
	layer := blobs[slices.IndexFunc(blobs, func(path string) bool {
		info, _ := os.Stat(path)
		return info.Size() > largeISO
	})]
	build := func() cost {
		dir := f.assets(3)
		f.setAgentConfig(dir, "minimalISO", true)
		return f.measure(bareboot, "agent", "create", "image", "--release", f.ByTag, "--dir", dir)
	}
	c := medians(5, func() cost {
		f.empty("cache")
		return build()
	}, build, func() cost {
		return f.measure("sh", "-c", `oc image extract --insecure --path "/coreos/coreos-x86_64.iso:$0" "$1" && sync`,
			f.empty("assets"), f.Components["machine-os-images"])
	}, func() cost {
		return f.measure("sh", "-c", `curl --silent --fail --output "$0" "$1" && sync`,
			f.empty("assets")+"/layer", fmt.Sprintf("http://%s/v2/ocp/components/blobs/sha256:%s", f.host, filepath.Base(layer)))
	})
	fill := c[0].seconds - c[1].seconds
	f.b.ReportMetric(fill, "s")
	f.b.ReportMetric(fill/c[3].seconds, "x-download")
	atMost(f.b, "x-oc", fill/c[2].seconds, 0.8)
	atMost(f.b, "MiB", c[0].mib, memoryMiB)
}

func BenchmarkHosts(b *testing.B) {
	f := newFixture(b, 0)
	f.create("image", 3)
	// With the keys generated and the release locked, only the work for the hosts is left.
	rebuild := func(hosts int) func() cost {
		return func() cost {
			f.create("image", hosts)
			return f.measure(bareboot, "agent", "create", "image", "--dir", f.dir+"/assets")
		}
	}
	c := medians(3, rebuild(50), rebuild(500))
	b.ReportMetric(c[1].seconds, "s-for-500")
	atMost(b, "MiB-for-500", c[1].mib, memoryMiB)
	atMost(b, "x-time", c[1].seconds/c[0].seconds, 11)
	atMost(b, "x-memory", c[1].mib/c[0].mib, 10)
}

func BenchmarkValidate(b *testing.B) {
	f := fixture{b: b, dir: b.TempDir()}
	c := medians(pairs, func() cost {
		return f.measure(bareboot, "agent", "validate", "--dir", filepath.Join(testenv.Root(), "examples", "three-node"))
	})
	atMost(b, "ms", c[0].seconds*1000, 100)
}
