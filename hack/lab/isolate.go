//go:build linux

package lab

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"
)

const (
	isolatedVariable    = "BAREBOOT_LAB_ISOLATED"
	acceleratorVariable = "BAREBOOT_LAB_ACCELERATOR"
)

// IsIsolated reports whether Isolate started this process.
func IsIsolated() bool { return os.Getenv(isolatedVariable) != "" && os.Getpid() == 1 }

// Isolate does what needs the outside network, and returns a command that runs
// this program again in namespaces of its own. Nothing there has a route out,
// and when that process exits the kernel kills every process that it started.
func Isolate(ctx context.Context, arguments ...string) (*exec.Cmd, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("the lab needs root to set up its network; run it through make, which uses sudo")
	}
	if _, err := os.Stat(program("standin")); err != nil {
		return nil, errors.New("bin/standin is missing; run the lab through make, which builds it")
	}
	if err := buildBase(ctx); err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, "/proc/self/exe", arguments...)
	command.Env = append(os.Environ(), isolatedVariable+"=1", acceleratorVariable+"="+accelerator(ctx))
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWNET | syscall.CLONE_NEWPID,
		Unshareflags: syscall.CLONE_NEWNS,
		Pdeathsig:    syscall.SIGKILL,
	}
	return command, nil
}
