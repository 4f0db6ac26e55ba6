//go:build linux

package lab

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/bareboot/bareboot/internal/testutil/isotest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

const cacheFolder = "/var/cache/bareboot-lab"

func recipe(name string) string { return filepath.Join(testenv.Root(), "hack", "lab", "base", name) }

// cached names a result after the files that make it.
func cached(kind, source string) string {
	hash := sha256.New()
	_ = filepath.WalkDir(source, func(path string, entry fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path)
		fmt.Fprintf(hash, "%s %d %s", entry.Name(), len(content), content)
		return nil
	})
	return filepath.Join(cacheFolder, fmt.Sprintf("%.6x.%s", hash.Sum(nil), kind))
}

func basePath() string { return cached("iso", recipe(".")) }

var buildLock sync.Mutex

// buildBase builds the stand-in ISO, unless the cache has it.
func buildBase(ctx context.Context) error {
	buildLock.Lock()
	defer buildLock.Unlock()
	lock := flock.New(filepath.Join(cacheFolder, "lock"))
	if err := errors.Join(os.MkdirAll(cacheFolder, 0o755), lock.Lock()); err != nil {
		return err
	}
	defer lock.Close()
	tree := cached("tree", recipe("tree.sh"))
	if err := buildOnce(ctx, tree, "Installing Debian for the stand-in OS", recipe("tree.sh")); err != nil {
		return err
	}
	return buildOnce(ctx, basePath(), "Making the stand-in base ISO", recipe("image.sh"), tree)
}

// buildOnce runs a script whose last argument is its output, and drops the results of older recipes.
func buildOnce(ctx context.Context, result, what string, script ...string) error {
	if _, err := os.Stat(result); err == nil {
		return nil
	}
	log.Printf("%s, once; it is kept in %s", what, cacheFolder)
	work := filepath.Join(cacheFolder, "work")
	if err := errors.Join(os.RemoveAll(work), os.Mkdir(work, 0o755)); err != nil {
		return err
	}
	defer os.RemoveAll(work)
	partial := filepath.Join(work, "result")
	command := exec.CommandContext(ctx, "unshare", append(append([]string{"--mount", "--pid", "--kill-child", "bash"}, script...), partial)...)
	command.Dir = work
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", script[0], err, output[max(len(output)-4000, 0):])
	}
	if filepath.Ext(result) == ".iso" {
		if err := isotest.AddMinimal(partial, partial+".minimal"); err != nil {
			return err
		}
	}
	older, _ := filepath.Glob(filepath.Join(cacheFolder, "*"+filepath.Ext(result)))
	for _, path := range older {
		os.RemoveAll(path)
	}
	return os.Rename(partial, result)
}

// accelerator chooses KVM only if a kernel boots under it: on some virtual machines /dev/kvm opens, and guests hang.
func accelerator(ctx context.Context) string {
	const emulation = "tcg,tb-size=128"
	cpu, _ := os.ReadFile("/proc/cpuinfo")
	kernels, _ := filepath.Glob(filepath.Join(cached("tree", recipe("tree.sh")), "boot", "vmlinuz-*"))
	if !regexp.MustCompile(`\b(vmx|svm)\b`).Match(cpu) || len(kernels) == 0 {
		return emulation
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	output, _ := exec.CommandContext(ctx, qemu, "-accel", "kvm", "-cpu", "host", "-m", "256", "-nodefaults", "-display", "none", "-serial", "stdio",
		"-no-reboot", "-kernel", kernels[0], "-append", "console=ttyS0 panic=-1").Output()
	if !bytes.Contains(output, []byte("Unable to mount root")) {
		return emulation
	}
	return "kvm"
}
