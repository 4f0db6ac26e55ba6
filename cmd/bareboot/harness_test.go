package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_2"
	"github.com/coreos/ignition/v2/config/v3_2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vincent-petithory/dataurl"
	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/format/cpiogz"
	"github.com/bareboot/bareboot/internal/media/configimage"
	"github.com/bareboot/bareboot/internal/testutil/isotest"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
	"github.com/bareboot/bareboot/iso"
	"github.com/bareboot/bareboot/pkg/config"
)

type object = map[string]any

// shared is a registry on loopback, and a folder, for all tests.
var shared struct {
	sync.Mutex
	dir, registry string
	releases      map[string]releasetest.Pushed
}

// The test binary is also the program under test.
func TestMain(m *testing.M) {
	if os.Getenv("BAREBOOT_TEST_IS_MAIN") != "" {
		os.Exit(run())
	}
	shared.dir, _ = os.MkdirTemp("", "bareboot-test-")
	defer os.RemoveAll(shared.dir)
	server := httptest.NewServer(releasetest.NewRegistry(shared.dir))
	defer server.Close()
	shared.registry, shared.releases = server.Listener.Addr().String(), map[string]releasetest.Pushed{}
	m.Run()
}

func baseISO(t *testing.T, architecture string) string {
	shared.Lock()
	defer shared.Unlock()
	path := filepath.Join(shared.dir, architecture+".iso")
	if _, err := os.Stat(path); err != nil {
		require.NoError(t, isotest.Write(path, isotest.Options{Architecture: architecture}))
	}
	return path
}

// standinRelease returns a release in the shared registry, for x86_64 unless told otherwise.
func standinRelease(t *testing.T, version string, architectures ...string) releasetest.Pushed {
	isos := map[string]string{}
	for _, architecture := range append(architectures, "x86_64")[:max(len(architectures), 1)] {
		isos[architecture] = baseISO(t, architecture)
	}
	shared.Lock()
	defer shared.Unlock()
	key := fmt.Sprint(version, isos)
	if _, known := shared.releases[key]; !known {
		pushed, err := releasetest.Release{Version: version, ISOs: isos}.Push(shared.registry)
		require.NoError(t, err)
		shared.releases[key] = pushed
	}
	return shared.releases[key]
}

// site is an asset directory with a cache of its own.
type site struct {
	t     *testing.T
	dir   string
	cache string
	env   []string
}

func emptySite(t *testing.T) *site {
	return &site{t: t, dir: t.TempDir(), cache: t.TempDir()}
}

// newSite copies an example, and chooses a stand-in release.
func newSite(t *testing.T, example string) *site {
	s := emptySite(t)
	require.NoError(t, os.CopyFS(s.dir, os.DirFS(filepath.Join(testenv.Root(), "examples", example))))
	s.useRelease("4.20.2")
	return s
}

func (s *site) useRelease(version string, architectures ...string) {
	s.set("bareboot.yaml", "release", standinRelease(s.t, version, architectures...).ByTag)
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) read(name string) string {
	s.t.Helper()
	data, err := os.ReadFile(s.path(name))
	require.NoError(s.t, err)
	return string(data)
}

func (s *site) write(name, text string) {
	require.NoError(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	require.NoError(s.t, os.WriteFile(s.path(name), []byte(text), 0o600))
}

func (s *site) replace(name, old, replacement string) {
	s.t.Helper()
	require.Contains(s.t, s.read(name), old)
	s.write(name, strings.ReplaceAll(s.read(name), old, replacement))
}

// set gives a dotted path of a YAML file a value. Nil removes it.
func (s *site) set(name, path string, value any) {
	text, _ := os.ReadFile(s.path(name))
	s.write(name, testenv.SetYAML(s.t, string(text), path, value))
}

// files returns the content of every file, by its path.
func (s *site) files() map[string]string {
	files := map[string]string{}
	require.NoError(s.t, fs.WalkDir(os.DirFS(s.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && (!strings.HasSuffix(name, "lock") || name == "release.lock") {
			files[name] = s.read(name)
		}
		return err
	}))
	return files
}

// moveToLoopback renumbers an example's network.
func (s *site) moveToLoopback() {
	for _, name := range []string{"install-config.yaml", "agent-config.yaml"} {
		s.write(name, strings.ReplaceAll(s.read(name), "192.168.111.", "127.0.111."))
	}
}

// requireLoopback stops a test before a command that looks for signs of life dials an address of an example.
func (s *site) requireLoopback(line string) {
	var loaded *config.Config
	switch {
	case strings.Contains(line, "--boot"):
		loaded = config.LoadNodes(s.dir, config.SingleNode{})
	case regexp.MustCompile(`^agent (boot|(create|destroy) cluster)( |$)`).MatchString(line):
		loaded = config.Load(s.dir, config.Sources{})
	default:
		return
	}
	addresses := []string{loaded.Agent.RendezvousIP}
	if loaded.Nodes == nil && loaded.Install != nil {
		api, ingress := loaded.Install.Platform.VIPs()
		addresses = slices.Concat(addresses, api, ingress)
	}
	for _, host := range loaded.Hosts {
		for _, address := range host.StaticAddresses() {
			addresses = append(addresses, address.String())
		}
	}
	for _, address := range addresses {
		require.True(s.t, address == "" || strings.HasPrefix(address, "127."), "`%s` would dial %s", line, address)
	}
}

func (s *site) command(line string, more ...string) *exec.Cmd {
	s.requireLoopback(line)
	self, err := os.Executable()
	require.NoError(s.t, err)
	command := exec.CommandContext(s.t.Context(), self, append(strings.Fields(line), more...)...)
	// Configs hold real addresses, so all but loopback goes to a proxy that does not exist.
	command.Dir, command.Env = s.dir, append([]string{
		"BAREBOOT_TEST_IS_MAIN=1", "XDG_CACHE_HOME=" + s.cache, "HOME=" + s.cache, "HTTP_PROXY=http://127.0.0.1:1", "HTTPS_PROXY=http://127.0.0.1:1",
	}, s.env...)
	return command
}

type result struct {
	t              *testing.T
	stdout, stderr string
	code           int
}

func (s *site) run(line string, more ...string) result {
	var stdout, stderr bytes.Buffer
	command := s.command(line, more...)
	command.Stdout, command.Stderr = &stdout, &stderr
	_ = command.Run()
	return result{s.t, stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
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
		assert.Contains(r.t, r.all(), part)
	}
	return r
}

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

// system is an Ignition config, with its files decoded.
type system struct {
	types.Config
	files map[string]string
}

// parseSystem insists that Ignition's own validator has no remark.
func parseSystem(t *testing.T, text []byte) system {
	t.Helper()
	config, report, err := v3_2.Parse(text)
	require.NoError(t, err)
	require.Empty(t, report.Entries)
	files := map[string]string{}
	for _, file := range config.Storage.Files {
		content, err := dataurl.DecodeString(*file.Contents.Source)
		require.NoError(t, err)
		files[file.Path] = string(content.Data)
	}
	return system{config, files}
}

func (s *site) openISO(name string) *iso.Image {
	s.t.Helper()
	image, err := iso.Open(s.path(name))
	require.NoError(s.t, err)
	s.t.Cleanup(func() { image.Close() })
	return image
}

func (s *site) systemOf(name string) system {
	s.t.Helper()
	switch filepath.Ext(name) {
	case ".ign":
		return parseSystem(s.t, []byte(s.read(name)))
	case ".img":
		return parseSystem(s.t, unpackLast(s.t, s.read(name))["config.ign"])
	}
	if archive, ok := configimage.Archive(strings.NewReader(s.read(name))); ok {
		members, err := cpiogz.Unpack(archive, 1<<30)
		require.NoError(s.t, err)
		booted := system{files: map[string]string{}}
		for path, data := range members {
			booted.files[path] = string(data)
		}
		return booted
	}
	text, err := s.openISO(name).Ignition()
	require.NoError(s.t, err)
	return parseSystem(s.t, text)
}

const agentISO = "agent.x86_64.iso"

// build makes the image, and returns what it boots.
func (s *site) build() system {
	s.t.Helper()
	s.ok("agent create image")
	return s.systemOf(agentISO)
}

func (s system) isEnabled(unit string) bool {
	for _, each := range s.Systemd.Units {
		if each.Name == unit {
			return each.Enabled != nil && *each.Enabled
		}
	}
	return false
}

func parseYAML(t *testing.T, text string) (documents []object) {
	t.Helper()
	for part := range strings.SplitSeq("\n"+text, "\n---\n") {
		var document object
		require.NoError(t, yaml.Unmarshal([]byte(part), &document))
		if document != nil {
			documents = append(documents, document)
		}
	}
	return documents
}

// unpackLast returns the members of the archive that was added to an initrd or an ISO.
func unpackLast(t *testing.T, content string) map[string][]byte {
	members, err := cpiogz.Unpack(strings.NewReader(content[strings.LastIndex(content, cpiogz.Header):]), 1<<30)
	require.NoError(t, err)
	return members
}

// outside runs an outside program that must succeed.
func outside(t *testing.T, program string, arguments ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), testenv.Program(t, program), arguments...)
	command.Stderr, command.Env = &stderr, append(os.Environ(), "LC_ALL=C.UTF-8")
	output, err := command.Output()
	require.NoError(t, err, "%s%s", output, &stderr)
	return string(output)
}
