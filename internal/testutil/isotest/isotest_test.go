package isotest_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bareboot/bareboot/internal/testutil/isotest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

func TestXorrisoReadsTheImages(t *testing.T) {
	xorriso := testenv.Program(t, "xorriso")
	for arch, wants := range map[string][]string{
		"x86_64":  {"BIOS", "UEFI", "MBR partition path :   2  /images/efiboot.img", "GPT partition path"},
		"aarch64": {"UEFI", "/EFI/redhat/grub.cfg"},
		"ppc64le": {"/boot/grub/grub.cfg"},
		"s390x":   {"El Torito img path :   1  /images/cdboot.img"},
	} {
		path := filepath.Join(t.TempDir(), "base.iso")
		if err := isotest.Write(path, isotest.Options{Architecture: arch, RootfsSize: 12345, VolumeID: "my-id"}); err != nil {
			t.Fatal(err)
		}
		out, err := exec.Command(xorriso, "-indev", path, "-find", "/", "-exec", "report_lba", "--",
			"-report_el_torito", "plain", "-report_system_area", "plain").CombinedOutput()
		for _, want := range append(wants, "12345 , '/images/pxeboot/rootfs.img'", "/coreos/kargs.json", "'my-id'") {
			if err != nil || !strings.Contains(string(out), want) {
				t.Fatalf("%s: xorriso (%v) does not report %q:\n%s", arch, err, want, out)
			}
		}
	}
}
