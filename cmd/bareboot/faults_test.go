package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

// under runs a command through another program.
func (s *site) under(line, program string, arguments ...string) result {
	command := s.command(line)
	// The faults are not meant for the coverage files.
	command.Env = slices.DeleteFunc(command.Env, func(entry string) bool { return strings.HasPrefix(entry, "GOCOVERDIR=") })
	command.Path = testenv.Program(s.t, program)
	command.Args = append(append([]string{program}, arguments...), command.Args...)
	output, _ := command.CombinedOutput()
	return result{t: s.t, stderr: string(output), code: command.ProcessState.ExitCode()}
}

// recovers checks that every output of a stopped run is complete, and that the next run cleans up.
func (s *site) recovers(line string, inputs map[string]string) {
	left := s.files()
	s.ok(line)
	whole := s.files()
	for name, content := range left {
		if !strings.HasPrefix(name, ".bareboot/") {
			assert.True(s.t, content == whole[name], "%s was incomplete", name)
		}
	}
	for name, content := range inputs {
		assert.True(s.t, content == whole[name] || strings.HasPrefix(name, ".bareboot/"), "%s was changed", name)
	}
	assert.NoDirExists(s.t, s.path(".bareboot/tmp"))
	partial, _ := filepath.Glob(s.cache + "/bareboot/iso/*.partial")
	assert.Empty(s.t, partial)
}

// strace injects the fault into the first, second, … call of each kind, until the command makes no more.
func TestAKillOrAFullDiskAtEveryWrite(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "strace")
	for line, faults := range map[string][]string{
		"agent create image": {
			"renameat:signal=KILL", "fsync:signal=KILL", "copy_file_range:signal=KILL", "pwrite64:signal=KILL",
			"fsync:error=ENOSPC", "pwrite64:error=ENOSPC", "renameat:error=ENOSPC",
		},
		"agent create pxe-files":         {"renameat:signal=KILL", "copy_file_range:error=ENOSPC"},
		"agent create cluster-manifests": {"renameat:signal=KILL"}, "agent create config-image": {"renameat:signal=KILL"},
		"agent create hub-manifests": {"renameat:signal=KILL"}, "agent create site-files": {"renameat:signal=KILL"},
	} {
		for _, fault := range faults {
			t.Run(line+" "+fault, func(t *testing.T) {
				call, _, _ := strings.Cut(fault, ":")
				for n := 1; ; n++ {
					s := newSite(t, "single-node")
					inputs := s.files()
					r := s.under(line, "strace", "--follow-forks", "--output=/dev/null", "--trace=/^"+call, fmt.Sprintf("--inject=/^%s:when=%d", fault, n))
					if r.code == 0 {
						require.Greater(t, n, 1, "the fault was never injected")
						return
					}
					if strings.Contains(fault, "ENOSPC") {
						r.exits(1).says("error: cannot write", "no space left")
					}
					s.recovers(line, inputs)
				}
			})
		}
	}
}

func TestADiskThatFillsMidFile(t *testing.T) {
	t.Parallel()
	s := newSite(t, "single-node")
	inputs := s.files()
	s.under("agent create image", "prlimit", "--fsize=100000").exits(1).says("cannot write to the cache", "XDG_CACHE_HOME")
	s.recovers("agent create image", inputs)
	built := s.files()
	s.under("agent create image --new-identity", "prlimit", "--fsize=100000").exits(1).says("cannot write "+agentISO, "free disk space")
	assert.Equal(t, built, s.files())
}

func TestRunsInOneDirectoryAgreeOnOneIdentity(t *testing.T) {
	t.Parallel()
	s := newSite(t, "single-node")
	var group sync.WaitGroup
	for _, what := range []string{"image", "pxe-files", "config-image", "image"} {
		group.Go(func() { assert.NoError(t, s.command("agent create "+what).Run()) })
	}
	group.Wait()
	for _, name := range []string{agentISO, "agentconfig.noarch.iso", "boot-artifacts/agent.x86_64-initrd.img"} {
		s.ok("agent inspect -o json", name).says(`"matchesDirectory": true`)
	}
	assert.Equal(t, s.state().Identity.KubeadminPassword, s.read("auth/kubeadmin-password"))
}

func TestDamagedOrNewerFilesAreLeftAsTheyAre(t *testing.T) {
	t.Parallel()
	s := newSite(t, "single-node")
	s.build()
	state, lock := s.read(".bareboot/state.json"), s.read("release.lock")
	for _, c := range [][3]string{
		{".bareboot/state.json", state[:len(state)/2], "restore it from a backup"},
		{".bareboot/state.json", "", "is damaged"},
		{".bareboot/state.json", strings.Replace(state, "RSA PRIVATE KEY-----\\nMII", "RSA PRIVATE KEY-----\\nAAA", 1), "is damaged: the signer"},
		{".bareboot/state.json", strings.Replace(state, `"format": 1`, `"format": 2`, 1), "a newer bareboot wrote"},
		{"release.lock", lock[:len(lock)/2], "remove it and use --release"},
		{"release.lock", strings.Replace(lock, "format: 1", "format: 2", 1), "a newer bareboot wrote"},
	} {
		s.write(c[0], c[1])
		before := s.files()
		s.run("agent create image --new-identity").exits(1).says(c[2]).omits("MII")
		assert.Equal(t, before, s.files())
		s.write(".bareboot/state.json", state)
		s.write("release.lock", lock)
	}
}
