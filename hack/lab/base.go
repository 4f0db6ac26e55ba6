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

const cacheDir = "/var/cache/bareboot-lab"

func recipe(name string) string { return filepath.Join(testenv.Root(), "hack", "lab", "base", name) }

// cachePath returns the path of a build result, keyed by a hash of its source files.
func cachePath(kind, source string) string {
	hash := sha256.New()
	_ = filepath.WalkDir(source, func(path string, entry fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path)
		fmt.Fprintf(hash, "%s %d %s", entry.Name(), len(content), content)
		return nil
	})
	return filepath.Join(cacheDir, fmt.Sprintf("%.6x.%s", hash.Sum(nil), kind))
}

func basePath() string { return cachePath("iso", recipe(".")) }

var buildLock sync.Mutex

// buildBase builds the fake ISO, unless the cache has it.
func buildBase(ctx context.Context) error {
	buildLock.Lock()
	defer buildLock.Unlock()
	lock := flock.New(filepath.Join(cacheDir, "lock"))
	if err := errors.Join(os.MkdirAll(cacheDir, 0o755), lock.Lock()); err != nil {
		return err
	}
	defer lock.Close()
	tree := cachePath("tree", recipe("tree.sh"))
	if err := buildOnce(ctx, tree, "Installing Debian for the fake OS", recipe("tree.sh")); err != nil {
		return err
	}
	return buildOnce(ctx, basePath(), "Building the fake base ISO", recipe("image.sh"), tree)
}

// buildOnce runs a script whose last argument is its output, unless that is cached, and removes older results.
func buildOnce(ctx context.Context, result, what string, script ...string) error {
	if _, err := os.Stat(result); err == nil {
		return nil
	}
	log.Printf("%s; the result is cached in %s", what, cacheDir)
	work := filepath.Join(cacheDir, "work")
	if err := errors.Join(os.RemoveAll(work), os.Mkdir(work, 0o755)); err != nil {
		return err
	}
	defer os.RemoveAll(work)
	partial := filepath.Join(work, "result")
	arguments := append([]string{"--mount", "--pid", "--kill-child", "bash"}, script...)
	command := exec.CommandContext(ctx, "unshare", append(arguments, partial)...)
	command.Dir = work
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", script[0], err, output[max(len(output)-4000, 0):])
	}
	if filepath.Ext(result) == ".iso" {
		if err := isotest.AddMinimal(partial, partial+".minimal"); err != nil {
			return err
		}
	}
	older, _ := filepath.Glob(filepath.Join(cacheDir, "*"+filepath.Ext(result)))
	for _, path := range older {
		os.RemoveAll(path)
	}
	return os.Rename(partial, result)
}

// accelerator chooses KVM only if a kernel boots under it: on some virtual machines /dev/kvm opens, and guests hang.
func accelerator(ctx context.Context) string {
	const emulation = "tcg,tb-size=512"
	cpu, _ := os.ReadFile("/proc/cpuinfo")
	kernels, _ := filepath.Glob(filepath.Join(cachePath("tree", recipe("tree.sh")), "boot", "vmlinuz-*"))
	if !regexp.MustCompile(`\b(vmx|svm)\b`).Match(cpu) || len(kernels) == 0 {
		return emulation
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	output, _ := exec.CommandContext(ctx, qemu, "-accel", "kvm", "-cpu", "host", "-m", "256",
		"-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot",
		"-kernel", kernels[0], "-append", "console=ttyS0 panic=-1").Output()
	if !bytes.Contains(output, []byte("Unable to mount root")) {
		return emulation
	}
	return "kvm"
}
