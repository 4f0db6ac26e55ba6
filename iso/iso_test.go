package iso_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ulikunitz/xz"

	"github.com/bareboot/bareboot/internal/testutil/isotest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
	"github.com/bareboot/bareboot/iso"
)

var small = []byte(`{"ignition":{"version":"3.2.0"}}`)

func incompressible(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	return data
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t testing.TB, path string) *iso.Image {
	img := must(iso.Open(path))
	t.Cleanup(func() { img.Close() })
	return img
}

func fakeISO(t testing.TB, architecture string) string {
	path := filepath.Join(t.TempDir(), architecture+".iso")
	if err := isotest.Write(path, isotest.Options{Architecture: architecture}); err != nil {
		t.Fatal(err)
	}
	return path
}

// eachRealImage runs a test on every image from the CoreOS build.
func eachRealImage(t *testing.T, test func(t *testing.T, name, path string)) {
	packed := must(filepath.Glob(filepath.Join(testenv.SharedData(t, "coreos-iso"), "*.iso.xz")))
	if len(packed) == 0 {
		t.Fatal("no images")
	}
	for _, source := range packed {
		name := strings.TrimSuffix(filepath.Base(source), ".xz")
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), name)
			data := must(io.ReadAll(must(xz.NewReader(bytes.NewReader(must(os.ReadFile(source)))))))
			if err := os.WriteFile(path, data, 0o600); err != nil {
				t.Fatal(err)
			}
			test(t, name, path)
		})
	}
}

// write saves an image, and checks that both ways of writing give the same bytes.
func write(t *testing.T, img *iso.Image) string {
	file := must(os.Create(filepath.Join(t.TempDir(), "out.iso")))
	if err := errors.Join(img.CopyBase(t.Context(), file), img.Patch(file), file.Close()); err != nil {
		t.Fatal(err)
	}
	var streamed bytes.Buffer
	must(img.WriteTo(&streamed))
	if !bytes.Equal(streamed.Bytes(), must(os.ReadFile(file.Name()))) {
		t.Fatal("the file differs from the view")
	}
	return file.Name()
}

func run(t *testing.T, stdin []byte, program string, args ...string) []byte {
	t.Helper()
	cmd := exec.Command(testenv.Program(t, program), args...)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, &stderr)
	}
	return output
}

func extract(t *testing.T, image, path string, options ...string) []byte {
	target := filepath.Join(t.TempDir(), "file")
	run(t, nil, "xorriso", append(options, "-osirrox", "on", "-indev", image, "-extract", path, target)...)
	return must(os.ReadFile(target))
}

func TestOtherProgramsReadTheConfigFromRealImages(t *testing.T) {
	eachRealImage(t, func(t *testing.T, name, path string) {
		if strings.Contains(name, "s390x") {
			cdboot := extract(t, write(t, must(open(t, path).WithIgnition(small))), "/images/cdboot.img")
			before := extract(t, path, "/images/cdboot.img")
			start := len(before) - 256<<10
			if !bytes.Equal(cdboot[:start], before[:start]) || !bytes.Contains(run(t, cdboot[start:], "gzip", "-dc"), small) {
				t.Error("the config is not in the last 256 KiB of cdboot.img")
			}
			return
		}
		for _, config := range [][]byte{small, incompressible(1_500_000)} {
			written := write(t, must(open(t, path).WithIgnition(config)))
			for _, tree := range []string{"any", "norock"} { // without Rock Ridge, xorriso reads Joliet
				archive := run(t, extract(t, written, "/images/ignition.img", "-read_fs", tree), "gzip", "-dc")
				if !bytes.Equal(run(t, archive, "cpio", "-i", "--to-stdout", "config.ign"), config) {
					t.Errorf("tree %s has another config", tree)
				}
			}
			report := func(image string) []string {
				lines := strings.Split(string(run(t, nil, "xorriso", "-indev", image, "-report_el_torito", "plain")), "\n")
				return slices.DeleteFunc(lines, func(line string) bool { return !strings.HasPrefix(line, "El Torito boot img") })
			}
			if before, after := report(path), report(written); len(before) == 0 || !slices.Equal(before, after) {
				t.Errorf("boot entries went from %q to %q", before, after)
			}
		}
	})
}

func TestAGrownImageHasValidPartitionTables(t *testing.T) {
	eachRealImage(t, func(t *testing.T, _, path string) {
		if string(must(os.ReadFile(path))[512:520]) != "EFI PART" {
			return
		}
		grown := must(open(t, path).WithIgnition(incompressible(1_500_000)))
		written := write(t, grown)
		// sgdisk calls isohybrid's nested partitions a problem in the base too, but no checksum.
		verdict, _ := exec.Command(testenv.Program(t, "sgdisk"), "--verify", written).CombinedOutput()
		for _, complaint := range []string{"CRC", "corrupt", "damaged", "doesn't reside", "too big", "don't match"} {
			if bytes.Contains(verdict, []byte(complaint)) {
				t.Errorf("sgdisk: %s", verdict)
			}
		}
		areas := strings.Join(strings.Fields(string(run(t, nil, "xorriso", "-indev", written, "-report_system_area", "plain"))), " ")
		for _, want := range []string{"MBR partition : 1 0x80 0x00 0 6144", "GPT lba range : 34 6110 6143", "GPT start and size : 1 0 4980"} {
			if !strings.Contains(areas, want) {
				t.Errorf("no %q in %s", want, areas)
			}
		}
	})
}

func TestKernelArgsOnRealImages(t *testing.T) {
	eachRealImage(t, func(t *testing.T, name, path string) {
		img, err := open(t, path).WithKernelArgs("console=ttyS0", "fips=1", "fips=1")
		if strings.Contains(name, "2020-09") || strings.Contains(name, "2021-01") || strings.Contains(name, "s390x") {
			if err == nil || !strings.Contains(err.Error(), "no area for kernel arguments") {
				t.Errorf("got %v", err)
			}
			return
		}
		written := write(t, must(img, err))
		for _, file := range []string{"/EFI/fedora/grub.cfg", "/isolinux/isolinux.cfg"} {
			text := string(extract(t, written, file))
			if !strings.Contains(text, "ignition.platform.id=metal console=ttyS0 fips=1\n###") || !strings.Contains(text, "## COREOS_KARG_EMBED_AREA") {
				t.Errorf("%s:\n%s", file, text)
			}
		}
	})
}

func TestEveryArchitecture(t *testing.T) {
	for _, architecture := range []string{"x86_64", "aarch64", "ppc64le", "s390x"} {
		base := open(t, fakeISO(t, architecture))
		img := open(t, write(t, must(must(base.WithIgnition(small)).WithKernelArgs("fips=1"))))
		if args := must(img.KernelArgs()); img.Architecture() != architecture || !bytes.Equal(must(img.Ignition()), small) || args[len(args)-1] != "fips=1" {
			t.Errorf("%s reads back as %s with %q", architecture, img.Architecture(), args)
		}
		if must(base.Ignition()) != nil {
			t.Errorf("%s: the base changed", architecture)
		}
		large := incompressible(300_000)
		grown, err := img.WithIgnition(large)
		if architecture == "s390x" {
			if err == nil || !strings.Contains(err.Error(), "262144") || !strings.Contains(err.Error(), "takes 300") {
				t.Errorf("got %v, want both sizes", err)
			}
		} else if !bytes.Equal(must(open(t, write(t, must(grown, err))).Ignition()), large) {
			t.Errorf("%s lost a large config", architecture)
		}
	}
}

func TestKernelArgsThatCannotBeEmbedded(t *testing.T) {
	img := open(t, fakeISO(t, "x86_64"))
	for _, argument := range []string{"", "a b", "a\nboot", "a;reboot", "$x", `"`, "#a", strings.Repeat("a", 1100)} {
		if _, err := img.WithKernelArgs(argument); err == nil {
			t.Errorf("%q was accepted", argument)
		}
	}
}

func TestOpenRefuses(t *testing.T) {
	whole := must(os.ReadFile(fakeISO(t, "x86_64")))
	for want, data := range map[string][]byte{
		"no ISO 9660 volume": []byte("<html>404</html>"),
		"is truncated":       whole[:len(whole)-512],
		"no Ignition area":   bytes.ReplaceAll(whole, []byte("IGNITION.IMG"), []byte("SOMEFILE.IMG")),
	} {
		path := filepath.Join(t.TempDir(), "base.iso")
		_ = os.WriteFile(path, data, 0o600)
		if _, err := iso.Open(path); !errors.Is(err, iso.ErrNotLiveISO) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
