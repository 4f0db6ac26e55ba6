package main

import (
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_2"
	"github.com/coreos/ignition/v2/config/v3_2/types"
	"github.com/stretchr/testify/require"
	"github.com/vincent-petithory/dataurl"
	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/format/cpiogz"
	"github.com/bareboot/bareboot/internal/media/configimage"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/logfile"
	"github.com/bareboot/bareboot/internal/testutil/isotest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
	"github.com/bareboot/bareboot/iso"
)

type object = map[string]any

// common is a registry on loopback, and a directory, for all tests.
var common struct {
	sync.Mutex
	dir, registry string
	releases      map[string]releasetest.Pushed
}

var program = flag.String("program", "", "test this bareboot `binary`, such as an earlier release's, in place of the current code")

// The test binary is also the program under test.
func TestMain(m *testing.M) {
	if os.Getenv("BAREBOOT_TEST_IS_MAIN") != "" {
		os.Exit(run())
	}
	// Many tests wait for the next poll, so more of them can run at once than there are cores. The command line overrides this.
	_ = flag.Set("test.parallel", fmt.Sprint(runtime.GOMAXPROCS(0)+3))
	common.dir, _ = os.MkdirTemp("", "bareboot-test-")
	defer os.RemoveAll(common.dir)
	server := httptest.NewServer(releasetest.NewRegistry(common.dir))
	defer server.Close()
	common.registry = server.Listener.Addr().String()
	common.releases = map[string]releasetest.Pushed{}
	m.Run()
}

func baseISO(t testing.TB, architecture string) string {
	common.Lock()
	defer common.Unlock()
	path := filepath.Join(common.dir, architecture+".iso")
	if _, err := os.Stat(path); err != nil {
		require.NoError(t, isotest.Write(path, isotest.Options{Architecture: architecture}))
	}
	return path
}

// fakeRelease returns a release in the common registry, by default for x86_64.
func fakeRelease(t testing.TB, version string, architectures ...string) releasetest.Pushed {
	if len(architectures) == 0 {
		architectures = []string{"x86_64"}
	}
	isos := map[string]string{}
	for _, architecture := range architectures {
		isos[architecture] = baseISO(t, architecture)
	}
	common.Lock()
	defer common.Unlock()
	key := fmt.Sprint(version, isos)
	if _, known := common.releases[key]; !known {
		pushed, err := releasetest.Release{Version: version, ISOs: isos}.Push(common.registry)
		require.NoError(t, err)
		common.releases[key] = pushed
	}
	return common.releases[key]
}

// site is an asset directory with a cache of its own.
type site struct {
	t     testing.TB
	dir   string
	cache string
	env   []string
}

func emptySite(t testing.TB) *site {
	return &site{t: t, dir: t.TempDir(), cache: t.TempDir()}
}

// newSite copies an example, and chooses a fake release.
func newSite(t testing.TB, example string) *site {
	s := emptySite(t)
	s.copyExample(example)
	return s
}

func (s *site) copyExample(example string) {
	files, err := testenv.Example(example)
	require.NoError(s.t, err)
	require.NoError(s.t, os.CopyFS(s.dir, files))
	s.useRelease("4.20.2")
}

func (s *site) useRelease(version string, architectures ...string) {
	s.set("bareboot.yaml", "release", fakeRelease(s.t, version, architectures...).ByTag)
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

// files returns the content of every file, by its path, but for locks and the log.
func (s *site) files() map[string]string {
	files := map[string]string{}
	require.NoError(s.t, fs.WalkDir(os.DirFS(s.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && name != logfile.Current && (!strings.HasSuffix(name, "lock") || name == "release.lock") {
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

// system is an Ignition config, with its files decoded.
type system struct {
	types.Config
	files map[string]string
}

// parseSystem requires that Ignition's own validator reports nothing.
func parseSystem(t testing.TB, text []byte) system {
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
	archive, isConfigImage, err := configimage.ReadArchive(s.path(name))
	require.NoError(s.t, err)
	if isConfigImage {
		members, err := cpiogz.Unpack(bytes.NewReader(archive), 1<<30)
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

const (
	agentISO = "agent.x86_64.iso"
	// examplePullAuth is the secret part of the examples' pull secret.
	examplePullAuth   = "dXNlcjpwYXNzd29yZA"
	examplePullSecret = `{"auths":{"registry.example.com":{"auth":"` + examplePullAuth + `=="}}}`
)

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

func parseYAML(t testing.TB, text string) (documents []object) {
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
func unpackLast(t testing.TB, content string) map[string][]byte {
	members, err := cpiogz.Unpack(strings.NewReader(content[strings.LastIndex(content, cpiogz.Header):]), 1<<30)
	require.NoError(t, err)
	return members
}

// external runs an external program that must succeed.
func external(t testing.TB, program string, arguments ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), testenv.Program(t, program), arguments...)
	command.Stderr, command.Env = &stderr, append(os.Environ(), "LC_ALL=C.UTF-8")
	output, err := command.Output()
	require.NoError(t, err, "%s%s", output, &stderr)
	return string(output)
}

func (s *site) state() assetdir.State {
	state, err := assetdir.ReadState(s.dir)
	require.NoError(s.t, err)
	return state
}

func (s *site) signers() kubetest.Signers {
	signers, err := kubetest.SignersOf(s.dir)
	require.NoError(s.t, err)
	return signers
}

func (s *site) editState(change func(*assetdir.State)) {
	require.NoError(s.t, assetdir.Update(s.t.Context(), s.dir, func(state *assetdir.State) error {
		change(state)
		return nil
	}))
}

// hasPrograms reports whether external programs are installed. Under `make test` they must be, so their use is never left out.
func hasPrograms(names ...string) bool {
	isMissing := func(name string) bool {
		_, err := exec.LookPath(name)
		return err != nil
	}
	return os.Getenv("BAREBOOT_TEST_PROGRAMS") == "required" || !slices.ContainsFunc(names, isMissing)
}
