package main

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

// externalCase is a case.json of the outside data.
type externalCase struct {
	Command, Advisory                                string
	OK                                               bool
	Flags, Creates, Absent, Unchanged, Embeds, Omits []string
	Ignore                                           []string
	Env, Expected                                    map[string]string
	Contains, Lacks                                  map[string][]string
	ErrorMentions                                    []string `json:"error_mentions"`
	ISOHas                                           []string `json:"iso_has"`
	KernelArgs                                       []string `json:"kernel_args"`
	RendezvousIP                                     string   `json:"rendezvous_ip"`
	CoreSSHKey                                       string   `json:"core_ssh_key"`

	dir  string
	fill *strings.Replacer
}

const caseVersion = "4.22.1"

// eachCase gives each binding case of a directory an asset directory with its inputs.
func eachCase(t *testing.T, dir string, wanted func(externalCase) bool, test func(*site, externalCase)) {
	paths, _ := filepath.Glob(filepath.Join(testenv.SharedData(t, dir), "*", "case.json"))
	require.NotEmpty(t, paths)
	for _, path := range paths {
		c := externalCase{dir: filepath.Dir(path)}
		text, _ := os.ReadFile(path)
		require.NoError(t, json.Unmarshal(text, &c))
		if c.Advisory != "" || !wanted(c) {
			continue
		}
		t.Run(filepath.Base(c.dir), func(t *testing.T) {
			s, release := emptySite(t), fakeRelease(t, caseVersion, "x86_64", "aarch64").ByDigest
			c.fill = strings.NewReplacer("$RELEASE_IMAGE", release, "$VERSION", caseVersion)
			require.NoError(t, fs.WalkDir(os.DirFS(c.dir), ".", func(name string, entry fs.DirEntry, err error) error {
				if top, _, _ := strings.Cut(name, "/"); err == nil && !entry.IsDir() && top != "case.json" && top != "expected" && top != "cluster" {
					s.write(name, c.read(t, name))
				}
				return err
			}))
			s.env = append(s.env, "OPENSHIFT_INSTALL_RELEASE_IMAGE_OVERRIDE="+release)
			for name, value := range c.Env {
				s.env = append(s.env, name+"="+value)
			}
			test(s, c)
		})
	}
}

func (c externalCase) read(t testing.TB, name string) string {
	text, err := os.ReadFile(filepath.Join(c.dir, name))
	require.NoError(t, err)
	return c.fill.Replace(string(text))
}

func (c externalCase) check(s *site, line string, flags ...string) {
	t, before := s.t, s.files()
	r := s.run(line, flags...)
	require.Equal(t, c.OK, r.code == 0, r.all())
	for _, part := range c.ErrorMentions {
		assert.Contains(t, strings.ToLower(r.stderr), strings.ToLower(part))
	}
	after := s.files()
	for name, content := range before {
		assert.Equal(t, content, after[name], "the input %s", name)
	}
	for _, name := range c.Creates {
		assert.FileExists(t, s.path(name))
	}
	for _, name := range c.Absent {
		assert.NoFileExists(t, s.path(name))
	}
	for name, parts := range c.Contains {
		result{t: t, stdout: after[name]}.says(parts...)
	}
	for name, parts := range c.Lacks {
		result{t: t, stdout: after[name]}.omits(parts...)
	}
	if c.RendezvousIP != "" {
		r.says(c.RendezvousIP)
		assert.Equal(t, c.RendezvousIP, after["rendezvousIP"])
	}
	if len(c.Expected)+len(c.Embeds)+len(c.Omits)+len(c.CoreSSHKey)+len(c.KernelArgs)+len(c.ISOHas) > 0 {
		c.checkImage(s, c.Creates[0])
	}
}

func (c externalCase) checkImage(s *site, name string) {
	t, booted := s.t, s.systemOf(name)
	for expected, path := range c.Expected {
		want, got := c.read(t, "expected/"+expected), booted.files[path]
		if strings.HasSuffix(expected, ".regex") {
			for pattern := range strings.Lines(want) {
				assert.Regexp(t, strings.TrimSpace(pattern), got)
			}
		} else {
			assert.Equal(t, c.normalize(t, expected, want), c.normalize(t, expected, got), path)
		}
	}
	for _, path := range c.Embeds {
		assert.Contains(t, booted.files, path)
	}
	for _, path := range c.Omits {
		assert.NotContains(t, booted.files, path)
	}
	if c.CoreSSHKey != "" {
		assert.EqualValues(t, c.CoreSSHKey, booted.Passwd.Users[0].SSHAuthorizedKeys[0])
	}
	for _, path := range c.ISOHas {
		assert.Contains(t, external(t, "xorriso", "-indev", s.path(name), "-find", "/"), "'"+path+"'")
	}
	for _, argument := range c.KernelArgs {
		arguments, _ := s.openISO(name).KernelArgs()
		assert.Contains(t, arguments, argument)
	}
}

func (c externalCase) normalize(t testing.TB, name, text string) any {
	var values []any
	switch {
	case name == "registries.conf":
		var table object
		require.NoError(t, toml.Unmarshal([]byte(text), &table))
		values = append(values, table)
	case name == "chrony.conf":
		// Ours has another layout. The servers must be the same, and the clock stepped and saved.
		directives := regexp.MustCompile(`(?m)^(server .*|makestep|rtcsync)`).FindAllString(text, -1)
		return slices.Sorted(slices.Values(directives))
	case strings.HasSuffix(name, ".yaml"):
		for _, path := range append(c.Ignore, "status") {
			if !strings.Contains(text, "\n---\n") {
				text = testenv.SetYAML(t, text, path, nil)
			}
		}
		for _, document := range parseYAML(t, text) {
			values = append(values, document)
		}
	default:
		return text
	}
	return withoutEmpty(values)
}

func withoutEmpty(value any) any {
	switch value := value.(type) {
	case object:
		if text, ok := value[ztp.OverridesAnnotation].(string); ok {
			var overrides object
			_ = json.Unmarshal([]byte(text), &overrides)
			value[ztp.OverridesAnnotation] = overrides
		}
		for key := range value {
			value[key] = withoutEmpty(value[key])
			if value[key] == nil {
				delete(value, key)
			}
		}
		if len(value) == 0 {
			return nil
		}
	case []any:
		for i := range value {
			value[i] = withoutEmpty(value[i])
		}
		if len(value) == 0 {
			return nil
		}
	case string:
		if value == "" {
			return nil
		}
	}
	return value
}

func TestUpstreamCases(t *testing.T) {
	t.Parallel()
	eachCase(t, "upstream-cases", func(c externalCase) bool {
		return c.Command != "add-nodes"
	}, func(s *site, c externalCase) { c.check(s, "agent create "+c.Command, c.Flags...) })
}

func TestFieldConfigs(t *testing.T) {
	t.Parallel()
	eachCase(t, "field-configs", func(externalCase) bool { return true }, func(s *site, c externalCase) {
		c.check(s, "agent create "+c.Command)
		if c.OK {
			name := strings.TrimSpace(s.ok("agent create image").stdout)
			assert.Equal(s.t, s.read("cluster-manifests/infraenv.yaml"), s.systemOf(name).files["/etc/assisted/manifests/infraenv.yaml"])
		}
	})
}

// apiWithCRDs starts a real kube-apiserver that knows the real schemas.
func apiWithCRDs(t testing.TB) *kubetest.Real {
	paths, _ := filepath.Glob(filepath.Join(testenv.SharedData(t, "schemas"), "*.io_*.yaml"))
	api := kubetest.StartReal(t, testenv.ReserveAddress(t), kubetest.NewSigners())
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		require.NoError(t, api.Apply(parseYAML(t, string(text))...))
	}
	return api
}

func TestManifestsFitTheirCRDs(t *testing.T) {
	t.Parallel()
	api := apiWithCRDs(t)
	validate := func(s *site) {
		s.ok("agent create cluster-manifests")
		paths, _ := filepath.Glob(s.path("cluster-manifests/*"))
		require.GreaterOrEqual(s.t, len(paths), 5)
		for _, path := range paths {
			for _, manifest := range parseYAML(s.t, s.read("cluster-manifests/"+filepath.Base(path))) {
				manifest["metadata"].(object)["namespace"] = "default"
				if manifest["kind"] == "ClusterImageSet" {
					delete(manifest["metadata"].(object), "namespace")
				}
				assert.NoError(s.t, api.Check(manifest))
			}
		}
	}
	hasManifests := func(c externalCase) bool { return c.OK && (c.Command == "image" || c.Command == "cluster-manifests") }
	for _, dir := range []string{"field-configs", "upstream-cases"} {
		eachCase(t, dir, hasManifests, func(s *site, _ externalCase) { validate(s) })
	}
	s := newSite(t, "three-node")
	s.set("install-config.yaml", "platform", object{"nutanix": object{
		"apiVIPs": []string{"192.168.111.5"}, "ingressVIPs": []string{"192.168.111.6"}, "subnetUUIDs": []string{"subnet"},
		"prismCentral":  object{"endpoint": object{"address": "central.example.com", "port": 9440}, "username": "user", "password": "word"},
		"prismElements": []object{{"uuid": "element", "endpoint": object{"address": "element.example.com", "port": 9440}}},
	}})
	validate(s)
	assert.Contains(t, s.read("cluster-manifests/agent-cluster-install.yaml"), "platformType: Nutanix")
	wrong := kubetest.New("hive.openshift.io/v1", "ClusterImageSet", "wrong", object{"spec": object{"releaseImage": "x", "other": 1}})
	assert.ErrorContains(t, api.Check(wrong), "other")
}
