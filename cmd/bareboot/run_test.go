package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/config"
)

// deadProxy does not exist. The examples hold real addresses, so all HTTP but that to loopback is sent there.
var deadProxy = []string{"HTTP_PROXY=http://127.0.0.1:1", "HTTPS_PROXY=http://127.0.0.1:1"}

var (
	dialsTheConfig = regexp.MustCompile(`^agent (boot|preflight|(create|destroy) cluster)( |$)`)
	dialsTheState  = regexp.MustCompile(`^agent (status|wait-for|gather|apply)( |$)`)
)

// dialedAddresses returns the addresses of hosts that a command connects to without the proxy.
func (s *site) dialedAddresses(line string) (addresses []string) {
	var loaded *config.Config
	switch {
	case strings.HasPrefix(line, "fleet "):
		entries, _ := os.ReadDir(s.dir)
		for _, entry := range entries {
			addresses = append(addresses, (&site{dir: s.path(entry.Name())}).dialedAddresses("agent"+strings.TrimPrefix(line, "fleet"))...)
		}
		return addresses
	case strings.Contains(line, "--boot"):
		loaded = config.LoadNodes(s.dir, config.SingleNode{})
	case dialsTheConfig.MatchString(line):
		loaded = config.Load(s.dir, config.Sources{})
	case strings.HasPrefix(line, "site serve") && !strings.Contains(line, "--print-unit"), strings.HasPrefix(line, "agent serve"):
		if server := config.Load(s.dir, config.Sources{}).Settings.SiteServer; server != nil {
			return []string{server.Address}
		}
		return nil
	case dialsTheState.MatchString(line):
		state, _ := assetdir.ReadState(s.dir) // the command fails on a damaged state too
		if !state.Install.RendezvousIP.IsValid() {
			return nil
		}
		for _, host := range state.Install.Hosts {
			for _, address := range host.Addresses {
				addresses = append(addresses, address.String())
			}
		}
		return append(addresses, state.Install.RendezvousIP.String())
	default:
		return nil
	}
	if server := loaded.Settings.SiteServer; server != nil {
		addresses = append(addresses, server.Address)
	}
	if loaded.Agent.RendezvousIP != "" {
		addresses = append(addresses, loaded.Agent.RendezvousIP)
	}
	if loaded.Nodes == nil && loaded.Install != nil {
		api, ingress := loaded.Install.Platform.VIPs()
		addresses = slices.Concat(addresses, api, ingress)
	}
	for _, host := range loaded.Hosts {
		for _, address := range host.StaticAddresses() {
			addresses = append(addresses, address.String())
		}
	}
	return addresses
}

// command fails the test in place of returning a command that would dial anything but loopback.
func (s *site) command(line string, more ...string) *exec.Cmd {
	arguments := append(strings.Fields(line), more...)
	for _, address := range s.dialedAddresses(strings.Join(arguments, " ")) {
		require.True(s.t, strings.HasPrefix(address, "127."), "%v would dial %s", arguments, address)
	}
	self, err := os.Executable()
	require.NoError(s.t, err)
	command := exec.CommandContext(s.t.Context(), cmp.Or(*program, self), arguments...)
	command.Dir = s.dir
	command.Env = append([]string{"BAREBOOT_TEST_IS_MAIN=1", "XDG_CACHE_HOME=" + s.cache, "HOME=" + s.cache}, deadProxy...)
	// `go test -cover` merges the counters that any process writes to this directory.
	if dir := os.Getenv("GOCOVERDIR"); dir != "" {
		command.Env = append(command.Env, "GOCOVERDIR="+dir)
	}
	command.Env = append(command.Env, s.env...)
	return command
}

func TestTheHarnessKnowsWhatACommandWouldDial(t *testing.T) {
	t.Parallel()
	s := newSite(t, "three-node")
	s.build()
	s.write("nodes-config.yaml", nodesConfig("worker-0 192.168.111.30"))
	assert.Subset(t, s.dialedAddresses("agent create cluster --yes"), []string{"192.168.111.5", "192.168.111.20", "192.168.111.22"})
	assert.Contains(t, s.dialedAddresses("node-image create --boot"), "192.168.111.30")
	assert.Subset(t, s.dialedAddresses("agent status"), []string{"192.168.111.20", "192.168.111.22"})
	assert.Empty(t, s.dialedAddresses("agent create cluster-manifests"))
}

type result struct {
	t              testing.TB
	stdout, stderr string
	code           int
}

func (s *site) run(line string, more ...string) result {
	return resultOf(s.t, s.command(line, more...))
}

func resultOf(t testing.TB, command *exec.Cmd) result {
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	_ = command.Run()
	return result{t, stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

func (s *site) ok(line string, more ...string) result {
	s.t.Helper()
	return s.run(line, more...).exits(0)
}

func (r result) all() string { return r.stdout + r.stderr }

func (r result) exits(code int) result {
	r.t.Helper()
	require.Equal(r.t, code, r.code, r.all())
	return r
}

func (r result) says(parts ...string) result {
	r.t.Helper()
	for _, part := range parts {
		assert.True(r.t, containsWrapped(r.all(), part), "no %q in:\n%s", part, r.all())
	}
	return r
}

// containsWrapped also finds a phrase that was wrapped to the screen.
func containsWrapped(text, part string) bool {
	return strings.Contains(text, part) || strings.Contains(wrapPoint.ReplaceAllString(text, " "), part)
}

var wrapPoint = regexp.MustCompile(`\r?\n {2,}`)

func (r result) omits(parts ...string) result {
	r.t.Helper()
	for _, part := range parts {
		assert.NotContains(r.t, r.all(), part)
	}
	return r
}

func (r result) decode(into any) {
	r.t.Helper()
	require.NoError(r.t, json.Unmarshal([]byte(r.stdout), into), r.all())
}

// running is a command whose output is read as it comes.
type running struct {
	t     testing.TB
	lines *bufio.Scanner
	seen  strings.Builder
	end   func() int
	*os.Process
}

func (s *site) start(line string, more ...string) *running {
	command := s.command(line, more...)
	reader, writer, err := os.Pipe()
	require.NoError(s.t, err)
	defer writer.Close()
	command.Stdout, command.Stderr = writer, writer
	require.NoError(s.t, command.Start())
	return watchOutput(s.t, command, reader)
}

func watchOutput(t testing.TB, command *exec.Cmd, reader io.Reader) *running {
	// A command that hangs then fails its own test, with its output.
	limit := time.AfterFunc(3*time.Minute, func() { _ = command.Process.Kill() })
	end := sync.OnceValue(func() int {
		_ = command.Wait()
		return command.ProcessState.ExitCode()
	})
	// A command that still ran would write to its directory while the test removes it.
	t.Cleanup(func() {
		limit.Stop()
		_ = command.Process.Kill()
		end()
	})
	return &running{t: t, lines: bufio.NewScanner(reader), Process: command.Process, end: end}
}

// await returns the next line that has the text.
func (r *running) await(text string) string {
	r.t.Helper()
	for r.lines.Scan() {
		r.seen.WriteString(r.lines.Text() + "\n")
		if strings.Contains(r.lines.Text(), text) {
			return r.lines.Text()
		}
	}
	r.t.Fatalf("%q was never printed:\n%s", text, &r.seen)
	return ""
}

func (r *running) finish() result {
	for r.lines.Scan() {
		r.seen.WriteString(r.lines.Text() + "\n")
	}
	return result{t: r.t, stdout: r.seen.String(), code: r.end()}
}

// startOnTerminal runs a command whose input and output are a terminal.
func (s *site) startOnTerminal(line string) (*running, io.Writer) {
	command := s.command(line)
	terminal, err := pty.StartWithSize(command, &pty.Winsize{Rows: 50, Cols: 200})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { terminal.Close() })
	return watchOutput(s.t, command, terminal), terminal
}
