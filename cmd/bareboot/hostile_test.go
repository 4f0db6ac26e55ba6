package main

import (
	"archive/tar"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/cpiogz"
	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
)

// richSite fills in the optional text fields that reach a host or another system. Each secret has a marker.
func richSite(t testing.TB) *site {
	s := newSite(t, "three-node")
	s.set("agent-config.yaml", "hosts", parseYAML(t, s.read("agent-config.yaml"))[0]["hosts"].([]any)[:1])
	for path, value := range (object{
		"additionalNTPSources": []string{"ntp.example.com"}, "bootArtifactsBaseURL": "http://192.0.2.1/boot", "minimalISO": true,
		"hosts.0.rootDeviceHints": object{"deviceName": "/dev/vda", "model": "m", "vendor": "v", "serialNumber": "s", "wwn": "w", "hctl": "0:0:0:0"},
		"hosts.0.bmc":             object{"address": "redfish+http://127.0.0.1:1", "username": "root", "password": "MARKER-bmc"},
		"hosts.0.networkConfig.dns-resolver.config.search": []string{"example.com"}, "hosts.0.networkConfig.interfaces.0.description": "uplink",
	}) {
		s.set("agent-config.yaml", path, value)
	}
	for path, value := range (object{
		"metadata.namespace": "space", "pullSecret": `{"auths":{"registry.example.com":{"auth":"` + pullAuth + `"}}}`,
		"proxy":              object{"httpProxy": "http://user:MARKER-proxy@proxy:3128/p", "httpsProxy": "http://proxy:3128", "noProxy": ".example.com"},
		"imageDigestSources": []object{{"source": "quay.io/a", "mirrors": []string{"registry.example.com/a"}}},
	}) {
		s.set("install-config.yaml", path, value)
	}
	s.set("bareboot.yaml", "kernelArguments", []string{"a=b"})
	return s
}

var pullAuth = base64.StdEncoding.EncodeToString([]byte("user:MARKER-pull"))

// textFields returns the text values by their dotted paths.
func textFields(prefix string, value any) map[string]string {
	fields := map[string]string{}
	switch value := value.(type) {
	case object:
		for key, child := range value {
			maps.Copy(fields, textFields(prefix+"."+key, child))
		}
	case []any:
		for i, child := range value {
			maps.Copy(fields, textFields(fmt.Sprint(prefix, ".", i), child))
		}
	case string:
		fields[prefix[1:]] = value
	}
	return fields
}

func TestHostileTextIsRefusedOrStaysText(t *testing.T) {
	t.Parallel()
	s := richSite(t)
	clean, accepted := s.build(), 0
	s.ok("agent create site-files")
	for _, file := range []string{"install-config.yaml", "agent-config.yaml", "bareboot.yaml"} {
		original := s.read(file)
		for field, value := range textFields("", parseYAML(t, original)[0]) {
			for _, hostile := range []string{`"'EVIL`, "\nEVIL=1", "$(EVIL)", "%41EVIL", "/../../EVIL"} {
				s.write(file, original)
				s.set(file, field, value+hostile)
				if r := s.run("agent create image"); r.code != 0 {
					require.Contains(t, r.stderr, "error: ", "%s %q", field, hostile)
					continue
				}
				accepted++
				staysText(s, clean, fmt.Sprintf("%s %q", field, hostile))
			}
		}
		s.write(file, original)
	}
	assert.Greater(t, accepted, 30)
}

var (
	// In these files each line stands alone.
	lineFormats = regexp.MustCompile(`(\.(env|conf|nmconnection|ini|header)|/settings|/mac_addresses|/hostnames/.*)$`)
	unitSetting = regexp.MustCompile(`^(\[\w+\]|(Default)?Environment=(\w+=)?("([^"%\\]|%%|\\.)*" ?)+)$`)
)

func staysText(s *site, clean system, where string) {
	t, booted := s.t, s.systemOf(agentISO)
	assert.Equal(t, clean.Systemd, booted.Systemd, where)
	for name, content := range unpackLast(t, s.read(agentISO)) {
		if len(content) > 0 && name != "config.ign" {
			booted.files["/initramfs/"+name] = string(content)
		}
	}
	for name, content := range booted.files {
		_, isKnown := clean.files[name]
		assert.True(t, name == path.Clean(name) && (isKnown || regexp.MustCompile(`^(/etc/assisted/|/initramfs/)`).MatchString(name)), "%s: %s", where, name)
		switch {
		case strings.HasPrefix(name, "/usr/"):
			assert.Equal(t, clean.files[name], content, where)
		case strings.HasSuffix(name, "registries.conf"):
			assert.NoError(t, toml.Unmarshal([]byte(content), new(object)), where)
		case strings.Contains(name, "/etc/systemd/") && strings.HasSuffix(name, ".conf"):
			for line := range strings.Lines(content) {
				assert.Regexp(t, unitSetting, strings.TrimSpace(line), where)
			}
		case lineFormats.MatchString(name):
			assert.NotContains(t, content, "\nEVIL", "%s: %s", where, name)
		}
	}
	arguments, err := s.openISO(agentISO).KernelArgs()
	require.NoError(t, err)
	assert.Len(t, arguments, 4, where)
	assert.NotRegexp(t, `["'$]`, strings.Join(arguments, " "), where)
	if strings.Contains(where, "name ") || strings.Contains(where, "Domain") {
		s.ok("agent create site-files")
		assert.NotContains(t, s.read("site-files/compact.example.com.zone"), "EVIL", where)
	}
}

func TestNoSecretLeaks(t *testing.T) {
	t.Parallel()
	s, address := richSite(t), assistedtest.Address()
	controller := bmctest.Plain("SN", "52:54:00:00:01:00")
	s.set("bmc.yaml", "hosts", []object{
		{"hostname": "master-0", "address": serveBMC(t, controller), "username": bmctest.Username, "password": bmctest.Password},
	})
	s.replace("agent-config.yaml", "192.168.111.20", address)
	s.moveToLoopback()
	s.write("openshift/secret.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {key: MARKER-extra}\n")
	var printed strings.Builder
	run := func(lines ...string) {
		for _, line := range lines {
			printed.WriteString(s.run(line+" --log-level debug").all() + s.run(line+" --output json").all())
		}
	}
	for _, what := range []string{
		"image", "pxe-files", "config-image", "cluster-manifests", "unconfigured-ignition", "hub-manifests", "site-files", "certificates",
	} {
		printed.WriteString(s.ok("agent create " + what + " --log-level debug").all())
	}
	id := s.state().Identity
	secrets := []string{
		"MARKER", pullAuth, bmctest.Password, id.KubeadminPassword, id.KubeadminHash, id.Tokens.User, id.Tokens.Agent, id.Tokens.Watcher, "PRIVATE KEY",
	}
	service := assistedtest.StartCluster(t, address, id.Tokens.Watcher, clusterOf("pending-for-input"))
	run("agent validate", "agent inspect "+agentISO, "agent status", "agent wait-for bootstrap-complete --timeout 1s",
		"agent boot master-0 --yes --image-url "+fileServer(t, withRanges), "agent eject")
	require.NotEmpty(t, controller.State().Boots)

	service.Replace(`"status":"pending`, `"status":"by pattern http://me:unlisted@proxy, and by text MARKER-proxy `+bmctest.Password+" ")
	for _, line := range []string{"agent status", "agent status -o json"} {
		printed.WriteString(s.ok(line).says("by pattern http://me:", "and by text").omits("unlisted").all())
	}

	// The real service quotes the config in its own records.
	service.Replace(`"kind"`, `"echo": "MARKER-bmc MARKER-proxy MARKER-pull `+pullAuth+" "+id.Tokens.User+`", "kind"`)
	gathered := untar(t, s.read(strings.TrimSpace(s.ok("agent gather").stdout)))
	assert.Contains(t, gathered, `"echo"`)
	printed.WriteString(gathered)

	for _, file := range []string{"install-config.yaml", "agent-config.yaml", "bmc.yaml"} {
		original := s.read(file)
		for line := range strings.Lines(original) {
			if slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(line, secret) }) {
				for _, broken := range []string{
					strings.Replace(line, ": ", ":", 1), strings.Replace(line, ": ", ": [", 1), strings.Replace(line, ": ", ": *", 1), "\t" + line, line + line,
				} {
					s.write(file, strings.Replace(original, line, broken, 1))
					run("agent validate")
				}
			}
		}
		s.write(file, original)
	}
	result{t: t, stdout: printed.String()}.omits(secrets...)
	for name, content := range s.files() {
		if info, _ := os.Stat(s.path(name)); info.Mode().Perm()&0o077 != 0 && !strings.HasSuffix(name, "-config.yaml") {
			result{t: t, stdout: name + content}.omits(append(secrets, cpiogz.Header)...)
		}
	}
}

// untar returns the contents of all files of a compressed archive, one after another.
func untar(t *testing.T, archive string) string {
	unzipped, err := gzip.NewReader(strings.NewReader(archive))
	require.NoError(t, err)
	var contents strings.Builder
	for members := tar.NewReader(unzipped); ; {
		_, err := members.Next()
		if errors.Is(err, io.EOF) {
			return contents.String()
		}
		require.NoError(t, err)
		_, err = io.Copy(&contents, members)
		require.NoError(t, err)
	}
}
