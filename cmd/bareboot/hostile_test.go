package main

import (
	"archive/tar"
	"compress/gzip"
	"encoding/base64"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/cpiogz"
	"github.com/bareboot/bareboot/internal/site/sheet"
	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/pkg/config"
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

// settingsSite has every key of bareboot.yaml that holds text.
func settingsSite(t testing.TB) *site {
	g := newAirGap(newSite(t, "three-node")).cutOff()
	g.set("agent-config.yaml", "hosts", parseYAML(t, g.read("agent-config.yaml"))[0]["hosts"].([]any)[:1])
	g.set("agent-config.yaml", "minimalISO", true)
	g.set("agent-config.yaml", "bootArtifactsBaseURL", "http://192.0.2.1/boot")
	g.write("shared.yaml", "schedulableMasters: true\n")
	g.write("live.ign", `{"ignition": {"version": "3.2.0"}}`)
	g.write("secret.json", examplePullSecret)
	g.write("bareboot.yaml", fmt.Sprintf(`
extends: shared.yaml
release: 4.20.2
baseISO: %s
ignition: live.ign
kernelArguments: [a=b]
pullSecretFile: secret.json
bundle: %s
siteServer: {address: %s, services: [registry], forwarders: ["127.0.0.1:1"], loadBalancers: [127.0.0.2]}
diskEncryption: {mode: tang, roles: [master], servers: [{url: "http://127.0.0.9:7500/tang", thumbprint: %s}]}
operators: [{name: nfd, namespace: nfd, channel: stable, source: catalog}]
nodes:
- role: master
  kernelArguments: [c=d]
  partitions: [{mountPath: /var/data, label: data, device: /dev/vdb, format: xfs, mountOptions: [noatime]}]
- hostname: master-0
  kernelArguments: [e=f]
  labels: {rack: r1}
  wipeDisks: [{serialNumber: S1}, {wwn: "0x5000c500a1b2c3d4"}]
`, baseISO(t, "x86_64"), g.bundle, g.server, strings.Repeat("a", 27)))
	return g.site
}

// textKeys returns the dotted paths at which a type holds text, without those of lists' entries.
func textKeys(prefix string, of reflect.Type) (keys []string) {
	switch of.Kind() {
	case reflect.String:
		return []string{prefix[1:]}
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return textKeys(prefix, of.Elem())
	case reflect.Struct:
		for field := range of.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			keys = append(keys, textKeys(prefix+"."+name, field.Type)...)
		}
	}
	return keys
}

var hostileTexts = []string{`"'EVIL`, "\nEVIL=1", "$(EVIL)", "%41EVIL", "/../../EVIL"}

func TestHostileTextIsRefusedOrStaysText(t *testing.T) {
	t.Parallel()
	t.Run("configs", func(t *testing.T) {
		t.Parallel()
		assert.Greater(t, sweepText(richSite(t), "install-config.yaml", "agent-config.yaml"), 30)
	})
	t.Run("settings", func(t *testing.T) {
		t.Parallel()
		s := settingsSite(t)
		var swept []string
		for field := range textFields("", parseYAML(t, s.read("bareboot.yaml"))[0]) {
			swept = append(swept, regexp.MustCompile(`\.(\d+|rack)`).ReplaceAllString(field, ""))
		}
		assert.Subset(t, swept, textKeys("", reflect.TypeFor[config.Settings]()), "add the new key to settingsSite")
		assert.Greater(t, sweepText(s, "bareboot.yaml"), 5)

		for _, hostile := range hostileTexts {
			s.set("bareboot.yaml", "nodes.1.labels", object{"rack" + hostile: "r1"})
			s.run("agent validate").exits(1).says("labels")
		}
	})
}

// sweepText adds each hostile text to each value of some files, and returns how many were accepted.
func sweepText(s *site, files ...string) (accepted int) {
	clean := s.build()
	s.ok("agent create site-files")
	for _, file := range files {
		original := s.read(file)
		for field, value := range textFields("", parseYAML(s.t, original)[0]) {
			for _, hostile := range hostileTexts {
				s.write(file, original)
				s.set(file, field, value+hostile)
				if r := s.run("agent create image"); r.code != 0 {
					require.Contains(s.t, r.stderr, "error: ", "%s %q", field, hostile)
					continue
				}
				accepted++
				staysText(s, clean, fmt.Sprintf("%s %q", field, hostile))
			}
		}
		s.write(file, original)
	}
	return accepted
}

// shapeOf returns the paths of the text values of YAML or JSON.
func shapeOf(t testing.TB, text string) (paths []string) {
	for i, document := range parseYAML(t, text) {
		paths = slices.AppendSeq(paths, maps.Keys(textFields(fmt.Sprint(".", i), document)))
	}
	slices.Sort(paths)
	return paths
}

func TestHostileCellsAreRefusedOrStayText(t *testing.T) {
	t.Parallel()
	s, controller := withExampleSheet(t), bmctest.Plain("SN", "52:54:00:00:01:00")
	// This BMC takes any login, so that every password gets as far as bmc.yaml.
	controller.NoSessions = true
	controller.Intercept = func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		r.SetBasicAuth(bmctest.Username, bmctest.Password)
		if r.Method == http.MethodPost {
			http.NotFound(w, r)
			return
		}
		next(w, r)
	}
	cells := map[sheet.Column]string{
		sheet.ClusterName: "edge", sheet.Domain: "example.com", sheet.APIVIP: "127.0.111.20", sheet.IngressVIP: "127.0.111.20",
		sheet.RendezvousIP: "127.0.111.20", sheet.NTP: "ntp.example.com", sheet.Hostname: "sno", sheet.Role: "master",
		sheet.BMC: serveBMC(t, controller) + bmctest.SystemPath, sheet.Username: "root", sheet.Password: "MARKER-sheet", sheet.PasswordEnv: "",
		sheet.MAC: "52:54:00:00:01:00", sheet.Disk: "serial:firstSN", sheet.IP: "127.0.111.20", sheet.Prefix: "24", sheet.Gateway: "127.0.111.1",
		sheet.DNS: "127.0.111.1", sheet.VLAN: "100", sheet.Bond: "active-backup", sheet.MTU: "1400",
	}
	initWith := func(cells map[sheet.Column]string) result {
		var text strings.Builder
		rows := make([][]string, 2)
		for column, cell := range cells {
			rows[0], rows[1] = append(rows[0], string(column)), append(rows[1], cell)
		}
		require.NoError(t, csv.NewWriter(&text).WriteAll(rows))
		s.write("hosts.csv", text.String())
		require.NoError(t, os.RemoveAll(s.path("a")))
		return s.run(initLine + " --release 4.20.2 --dir a/b/sites --log-level debug").omits("MARKER")
	}
	initWith(cells).exits(0)
	clean, accepted := s.files(), 0
	for column, cell := range cells {
		for _, hostile := range append(hostileTexts, ": {EVIL} #") {
			edited, where := maps.Clone(cells), fmt.Sprintf("%s %q", column, hostile)
			if edited[column] = cell + hostile; column == sheet.PasswordEnv {
				edited[column], edited[sheet.Password] = "NAME"+hostile, ""
			}
			if r := initWith(edited); r.code != 0 {
				require.Contains(t, r.stderr, "error: ", where)
				assert.Len(t, s.files(), 3, "%s: only the inputs", where)
				continue
			}
			accepted++
			written, values := s.files(), ""
			require.ElementsMatch(t, slices.Collect(maps.Keys(clean)), slices.Collect(maps.Keys(written)), where)
			for name, content := range written {
				if strings.HasSuffix(name, ".yaml") {
					assert.Equal(t, shapeOf(t, clean[name]), shapeOf(t, content), "%s: %s", where, name)
					values += fmt.Sprint(textFields("", parseYAML(t, content)[0]))
				}
			}
			assert.Contains(t, values, hostile, "%s was changed on its way", where)
		}
	}
	assert.GreaterOrEqual(t, accepted, 12)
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
		case strings.Contains(name, "/extra-manifests/") || name == nodeSettingsFile || name == wipeList:
			assert.Subset(t, shapeOf(t, clean.files[name]), shapeOf(t, content), "%s: %s", where, name)
			// Their values become units, and arguments of commands.
			assert.True(t, name == wipeList || !regexp.MustCompile(`(\\n|\n *|["'(])EVIL`).MatchString(content), "%s: %s", where, name)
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
	run := func(lines ...string) { printed.WriteString(s.transcript(lines...)) }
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
	s.keepsSecret(printed.String(), secrets...)
}

// transcript returns all that some commands print, with the debug trace and as JSON.
func (s *site) transcript(lines ...string) (printed string) {
	for _, line := range lines {
		for _, flag := range []string{" --log-level debug", " --output json"} {
			r := s.run(line + flag)
			require.NotContains(s.t, r.stderr, "unknown flag", line)
			printed += r.all()
		}
	}
	return printed
}

// keepsSecret looks in what was printed, in every log file, and in every file that other users can read.
func (s *site) keepsSecret(printed string, secrets ...string) {
	require.NoError(s.t, filepath.WalkDir(s.dir, func(name string, entry fs.DirEntry, _ error) error {
		info, err := entry.Info()
		if err != nil || entry.IsDir() || strings.HasSuffix(name, "-config.yaml") {
			return err
		}
		if strings.HasSuffix(name, ".log") || info.Mode().Perm()&0o077 != 0 {
			content, err := os.ReadFile(name)
			printed += "\n" + name + ":\n" + string(content)
			return err
		}
		return nil
	}))
	for line := range strings.Lines(printed) {
		result{t: s.t, stdout: line}.omits(append(secrets, cpiogz.Header)...)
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
