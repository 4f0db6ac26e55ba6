package main

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/logfile"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

// under runs a command through another program.
func (s *site) under(line, program string, arguments ...string) result {
	command := s.command(line)
	// The faults are not meant for the coverage files.
	command.Env = slices.DeleteFunc(command.Env, func(entry string) bool { return strings.HasPrefix(entry, "GOCOVERDIR=") })
	command.Path = testenv.Program(s.t, program)
	command.Args = append(append([]string{program}, arguments...), command.Args...)
	return resultOf(s.t, command)
}

var isUnfinished = regexp.MustCompile(`(^|/)(\.bareboot|partial)/`).MatchString

// checkRecovery checks that every output that a stopped run has left was complete, and that the next run has cleaned up.
func (s *site) checkRecovery(inputs, left map[string]string) {
	whole := s.files()
	for name, content := range left {
		if content != inputs[name] && !isUnfinished(name) {
			assert.True(s.t, content == whole[name], "%s was incomplete", name)
		}
	}
	for _, pattern := range []string{s.path(".bareboot/tmp"), s.path("*/.bareboot/tmp"), s.path("*/partial"), s.cache + "/bareboot/iso/*.partial"} {
		found, _ := filepath.Glob(pattern)
		assert.Empty(s.t, found)
	}
}

// writer is a command that writes files, and the directory that it starts from.
type writer struct {
	*site
	line string
	// isRandom is set if two runs write different bytes, as keys and times are.
	isRandom bool
	// onceDone is a part of the error of a command that cannot be repeated once it has taken effect.
	onceDone string
	// reset puts the servers back as they were, and afterFault checks what a stopped run has left.
	reset, afterFault func()
}

// checkpoint returns a function that brings the directory, its cache and the servers back to now.
func (w writer) checkpoint() (restore func()) {
	saved := w.t.TempDir()
	external(w.t, "cp", "-a", w.dir, saved+"/dir")
	external(w.t, "cp", "-a", w.cache, saved+"/cache")
	return func() {
		for from, to := range map[string]string{saved + "/dir": w.dir, saved + "/cache": w.cache} {
			require.NoError(w.t, os.RemoveAll(to))
			external(w.t, "cp", "-a", from, to)
		}
		if w.reset != nil {
			w.reset()
		}
	}
}

// suffer runs the command with a fault in its nth call of one kind, and reports whether there was such a call.
// strace counts each thread's calls. The fault "fsize=N" cuts every file off at that size.
func (w writer) suffer(fault string, n int) (_ result, wasInjected bool) {
	if strings.HasPrefix(fault, "fsize=") {
		if n > 1 {
			return result{}, false
		}
		return w.under(w.line, "prlimit", "--"+fault).exits(1).says("cannot write", "file too large"), true
	}
	call, _, _ := strings.Cut(fault, ":")
	trace := filepath.Join(w.t.TempDir(), "trace")
	arguments := []string{"--follow-forks", "--output=" + trace, "--trace=/^" + call, fmt.Sprintf("--inject=/^%s:when=%d", fault, n)}
	if !strings.Contains(fault, "signal=") { // this is much faster, but loses signals
		arguments = append(arguments, "--seccomp-bpf")
	}
	r := w.under(w.line, "strace", arguments...)
	calls, err := os.ReadFile(trace)
	require.NoError(w.t, err)
	if strings.Contains(string(calls), "killed by SIGKILL") {
		return r, true
	}
	if r.code != 0 {
		r.exits(1).says("cannot write", "no space left")
	}
	return r, strings.Contains(string(calls), "(INJECTED)")
}

// sweep injects each fault into the first, second, … call, until the command makes no more.
// After each, a second run must end where one run without a fault does.
func (w writer) sweep(faults []string) {
	t, restore, inputs := w.t, w.checkpoint(), w.files()
	w.ok(w.line)
	want := w.files()
	for name, content := range inputs {
		isUsers := path.Ext(name) == ".yaml" && !strings.HasPrefix(w.line, "init")
		assert.True(t, !isUsers || want[name] == content, "%s was changed", name)
	}
	for _, fault := range faults {
		for n := 1; ; n++ {
			restore()
			r, wasInjected := w.suffer(fault, n)
			if !wasInjected {
				require.Greater(t, n, 1, "%s was never injected", fault)
				break
			}
			t.Logf("%s in call %d: exit code %d", fault, n, r.code)
			left := w.files()
			if w.afterFault != nil {
				w.afterFault()
			}
			if r.code != 0 { // a run that claims success gets no second one
				if again := w.run(w.line); w.onceDone == "" || !strings.Contains(again.stderr, w.onceDone) {
					again.exits(0)
				}
			}
			w.checkRecovery(inputs, left)
			got := w.files()
			for name, content := range want {
				_, isThere := got[name]
				isOptional := r.code == 0 && (path.Base(name) == ".gitignore" || name == logfile.Previous) || strings.Contains(name, "/destroyed/")
				mayDiffer := w.isRandom && content != inputs[name] && path.Base(name) != ".gitignore"
				require.True(t, isThere && (mayDiffer || got[name] == content) || !isThere && isOptional, "%s is missing or differs", name)
			}
		}
	}
}

func TestAKillOrAFullDiskAtEveryWrite(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "strace")
	const kill, full = "renameat:signal=KILL", "fsync:error=ENOSPC"
	for _, each := range []struct {
		line    string
		prepare func(*testing.T) writer
		faults  []string
	}{
		{"agent create image", inExample, []string{
			kill, "fsync:signal=KILL", "copy_file_range:signal=KILL", "pwrite64:signal=KILL", full, "pwrite64:error=ENOSPC", "renameat:error=ENOSPC",
		}},
		{"agent create pxe-files", inExample, []string{kill, "copy_file_range:error=ENOSPC"}},
		{"agent create cluster-manifests", inExample, []string{kill}},
		{"agent create config-image", inExample, []string{kill}},
		{"agent create hub-manifests", inExample, []string{kill}},
		{"agent create site-files", inExample, []string{kill}},
		{initLine + " --release 4.20.2", inSheetOfOne, []string{kill, "write:signal=KILL", full, "fsize=300"}},
		{initLine + " --release 4.20.2 --dir sites", inSheetOfMany, []string{kill, "mkdirat:error=ENOSPC", "fsize=300"}},
		{"init --dir sites", inEditedSheet, []string{"renameat:error=ENOSPC"}},
		{"bundle create", inBundle, []string{kill, "fsize=1000"}},
		{"site serve --print-unit", inAirGap, []string{kill, full, "fsize=300"}},
		{"agent apply --yes", inEditedInstall, []string{kill, full, "fsize=300"}},
		{"fleet create image", inTwoStores, []string{kill, "fsize=100000"}},
		{"fleet create hub-manifests", inTwoStores, []string{"fsize=300"}},
		{"cluster configure", inInstalled, []string{kill, full, "fsize=300"}},
		{removeYes, inInstalled, []string{kill, full, "fsize=300"}},
		{"agent eject", inFullLog, []string{kill, "renameat:error=ENOSPC"}},
		{wipeYes, inRunningNode, []string{kill, "fsize=300"}},
	} {
		t.Run(each.line, func(t *testing.T) {
			t.Parallel()
			w := each.prepare(t)
			w.line = each.line + w.line
			w.sweep(each.faults)
		})
	}
}

func TestADiskThatFillsMidFile(t *testing.T) {
	t.Parallel()
	s := newSite(t, "single-node")
	inputs := s.files()
	s.under("agent create image", "prlimit", "--fsize=100000").exits(1).says("cannot write to the cache", "XDG_CACHE_HOME")
	left := s.files()
	s.ok("agent create image")
	s.checkRecovery(inputs, left)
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
