package main

import (
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/testca"
)

var record = flag.String("record", "", "write what the command line offers to testdata/compat/`VERSION`.txt")

// TestTheCommandLineOnlyGrows lists the commands and flags, and then the exit codes, served paths and JSON keys that
// some scenarios show. The list must hold every line that was recorded for a release.
func TestTheCommandLineOnlyGrows(t *testing.T) {
	t.Parallel()
	f := &facts{lines: map[string]bool{}}
	root := newApp().root()
	root.InitDefaultCompletionCmd()
	f.addCommand(root)
	scenarios := map[string]func(*testing.T){"files": f.showFiles, "serve": f.showServe, "boot": f.showBoot, "install": f.showInstall, "nodes": f.showNodes}
	var group sync.WaitGroup
	for name, scenario := range scenarios {
		group.Go(func() { t.Run(name, scenario) })
	}
	group.Wait()
	if *record != "" {
		text := strings.Join(slices.Sorted(maps.Keys(f.lines)), "\n") + "\n"
		require.NoError(t, os.WriteFile(filepath.Join("testdata", "compat", *record+".txt"), []byte(text), 0o644))
	}
	releases, _ := filepath.Glob("testdata/compat/*.txt")
	require.NotEmpty(t, releases)
	for _, release := range releases {
		text, err := os.ReadFile(release)
		require.NoError(t, err)
		for line := range strings.Lines(string(text)) {
			if line := strings.TrimSpace(line); !f.lines[line] {
				t.Errorf("%s has this, and the program no longer does: %s", release, line)
			}
		}
	}
}

// facts is a set of lines that describe the command line.
type facts struct {
	mutex sync.Mutex
	lines map[string]bool
}

func (f *facts) add(format string, args ...any) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.lines[fmt.Sprintf(format, args...)] = true
}

func (f *facts) addCommand(command *cobra.Command) {
	f.add("command %s", command.CommandPath())
	addFlag := func(flag *pflag.Flag) {
		f.add("flag %s --%s %s %q", command.CommandPath(), flag.Name, flag.Value.Type(), flag.DefValue)
		if flag.Shorthand != "" {
			f.add("flag %s --%s -%s", command.CommandPath(), flag.Name, flag.Shorthand)
		}
	}
	command.LocalFlags().VisitAll(addFlag)
	command.InheritedFlags().VisitAll(addFlag)
	for _, child := range command.Commands() {
		f.addCommand(child)
	}
}

// enumeratedKeys have values that programs compare with constants.
var enumeratedKeys = []string{"check", "id", "medium", "outcome", "phase", "purpose", "severity"}

func (f *facts) addValue(source, path string, value any) {
	switch value := value.(type) {
	case object:
		for key, child := range value {
			f.addValue(source, path+"."+key, child)
			isReportID := path+"."+key == ".id" // it holds the time
			if slices.Contains(enumeratedKeys, key) && !isReportID {
				f.add("json %s: %s.%s = %q", source, path, key, child)
			}
		}
	case []any:
		f.add("json %s: %s array", source, path)
		for _, child := range value {
			f.addValue(source, path+"[]", child)
		}
	case float64:
		f.add("json %s: %s number", source, path)
	case string, bool:
		f.add("json %s: %s %T", source, path, value)
	}
}

func (f *facts) addJSON(t testing.TB, source, text string) {
	t.Helper()
	var value any
	require.NoError(t, json.Unmarshal([]byte(text), &value), "%s: %s", source, text)
	f.addValue(source, "", value)
}

// addOutput runs a command with JSON output. The outcome names the situation, for the exit code.
func (f *facts) addOutput(s *site, outcome, command string, arguments ...string) {
	s.t.Helper()
	f.addResult(outcome, command, s.run(command+" --output json", arguments...))
}

func (f *facts) addResult(outcome, command string, r result) {
	r.t.Helper()
	r.t.Logf("%s (%s): exit code %d\n%s", command, outcome, r.code, r.stderr)
	f.add("exit %s: %s = %d", command, outcome, r.code)
	if r.stdout != "" {
		f.addJSON(r.t, command, r.stdout)
	}
}

func (f *facts) showFiles(t *testing.T) {
	s := newSite(t, "three-node")
	for _, what := range []string{
		"image", "pxe-files", "config-image", "cluster-manifests", "unconfigured-ignition", "hub-manifests", "site-files", "certificates",
	} {
		f.addOutput(s, "success", "agent create "+what)
	}
	f.addOutput(s, "success", "agent create agent-config-template", "--dir", "new")
	for _, name := range []string{agentISO, "boot-artifacts/agent.x86_64-initrd.img", "agentconfig.noarch.iso", "unconfigured-agent.ign"} {
		f.addOutput(s, "success", "agent inspect", name)
	}
	for _, command := range []string{"agent validate", "agent credentials", "version", "cache list"} {
		f.addOutput(s, "success", command)
	}
	f.addOutput(s, "success", "cache prune", "--all")
	var schemas object
	s.ok("schema").decode(&schemas)
	for name := range schemas {
		f.add("json schema: .%s", name)
	}

	s = newSite(t, "single-node")
	s.set("agent-config.yaml", "minimalISO", true)
	s.ok("agent create image")
	f.addOutput(s, "success", "agent inspect", agentISO)
	s.set("agent-config.yaml", "hosts.0.networkConfig.routes", nil)
	f.addOutput(s, "warning", "agent validate")
	f.addOutput(s, "warning with --strict", "agent validate", "--strict")
	s.replace("agent-config.yaml", "role: master", "role: mater")
	for _, command := range []string{"agent validate", "agent create image"} {
		f.addOutput(s, "invalid config", command)
	}
	s.write("install-config.yaml", "a: [\n")
	for _, command := range []string{"agent validate", "agent create image"} {
		f.addOutput(s, "malformed install-config.yaml", command)
	}
	f.addResult("unknown command", "agent", s.run("agent other"))

	s = emptySite(t)
	address := serveBMC(t, bmctest.Plain("SN", rackMAC(0), rackMAC(1)))
	s.write("hosts.csv", "hostname,role,bmc,username,password\na,master,"+address+",admin,"+bmctest.Password+"\n")
	f.addOutput(s, "success", "agent discover", "--hosts", "hosts.csv")
}

func (f *facts) showServe(t *testing.T) {
	for name, architecture := range map[string]string{"amd64": "x86_64", "s390x": "s390x"} {
		s := newSite(t, "single-node")
		s.useRelease("4.20.2", architecture)
		s.set("install-config.yaml", "controlPlane.architecture", name)
		s.set("agent-config.yaml", "bootArtifactsBaseURL", "http://192.0.2.1")
		pxeFiles := strings.Fields(s.ok("agent create pxe-files").stdout)
		server := s.start("agent serve --listen 127.0.0.1:0 --log-level error --output json")
		server.await("}")
		printed := server.seen.String()
		f.addJSON(t, "agent serve", printed)
		var served struct {
			URL    string
			Others []string
		}
		require.NoError(t, json.Unmarshal([]byte(printed), &served))
		base, _ := path.Split(served.URL)
		_, script := fetch(t, http.MethodGet, base+"agent."+architecture+".ipxe")
		urls := slices.Concat(served.Others, []string{served.URL}, regexp.MustCompile(`http://\S+`).FindAllString(script, -1))
		for _, file := range pxeFiles {
			urls = append(urls, base+path.Base(file))
		}
		token := path.Base(base)
		generalize := strings.NewReplacer(token, "<token>", fmt.Sprintf("%.8x", sha256.Sum256([]byte(token))), "<first 8 bytes of the token's SHA-256>")
		for _, each := range urls {
			parsed, err := url.Parse(each)
			require.NoError(t, err)
			if code, _ := fetch(t, http.MethodHead, each); code == http.StatusOK {
				f.add("path %s", generalize.Replace(parsed.Path))
			}
		}
	}
}

func (f *facts) showBoot(t *testing.T) {
	r, imageURL := newRack(t), fileServer(t, withRanges)
	r.build()
	f.addOutput(r.site, "success", "agent preflight")
	f.addOutput(r.site, "success", "agent boot", "--dry-run")
	r.set("bmc.yaml", "hosts.2.password", "wrong")
	r.bmcs[0].Change(func() { r.bmcs[0].Resources[bmctest.ManagerPath]["DateTime"] = "2020-01-01T00:00:00Z" })
	f.addOutput(r.site, "failed check", "agent preflight")
	f.addOutput(r.site, "one host fails", "agent boot", "--yes", "--image-url", imageURL)
	f.addOutput(r.site, "one host fails", "agent eject")
	r.set("bmc.yaml", "hosts.2.password", nil)
	f.addOutput(r.site, "success", "agent eject")
	f.addOutput(r.site, "success", "agent destroy cluster", "--yes")
}

// startBooting starts a command with JSON output, and returns once it has booted the servers. Its result comes later.
func (s *site) startBooting(bmcs []*bmctest.BMC, line string, more ...string) <-chan result {
	command, ended := s.command(line, append(more, "--timeout=2m", "--output=json")...), make(chan result, 1)
	go func() { ended <- resultOf(s.t, command) }()
	for slices.ContainsFunc(bmcs, func(b *bmctest.BMC) bool { return len(b.State().Boots) == 0 }) {
		select {
		case r := <-ended:
			s.t.Fatalf("`%s` ended early:\n%s", line, r.all())
		case <-time.After(20 * time.Millisecond):
		}
	}
	return ended
}

// withEveryField fills in the optional parts of a report.
func withEveryField(cluster assistedtest.Cluster) assistedtest.Cluster {
	cluster.Percent = 10
	cluster.Failing = map[string]string{"api-vips-valid": "The VIP is in use."}
	cluster.Hosts[0].Info, cluster.Hosts[0].Stage, cluster.Hosts[0].Percent = "The host is busy", "Starting installation", 10
	return cluster
}

func (f *facts) showInstall(t *testing.T) {
	const bootstrap, install = "agent wait-for bootstrap-complete", "agent wait-for install-complete"
	r, imageURL := newRack(t), fileServer(t, withRanges)
	r.build()
	f.addOutput(r.site, "unreachable", "agent status")
	create := r.startBooting(r.bmcs, createYes+" --image-url", imageURL)
	service := r.serve(withEveryField(failingValidation("insufficient", "ntp-synced")))
	f.addOutput(r.site, "success", "agent status")
	f.addOutput(r.site, "success", "agent gather")
	f.addOutput(r.site, "timeout", bootstrap, "--timeout", "3s")
	interrupted := r.start(install)
	interrupted.await("master-2")
	require.NoError(t, interrupted.Signal(os.Interrupt))
	f.add("exit %s: interrupt = %d", install, interrupted.finish().code)
	service.ShowCluster(withEveryField(installFailed("The disk is full")))
	f.addOutput(r.site, "failed install", install)
	f.addResult("failed install", "agent create cluster", <-create)
	service.Close()

	api := r.serveAPI(r.signers())
	require.NoError(t, api.Apply(kubetest.Bootstrapped(), kubetest.ClusterVersion("Available=False", "Progressing=True=Working towards 4.20.2: 60% complete")))
	for i := range 3 {
		require.NoError(t, api.Apply(kubetest.Node(fmt.Sprint("master-", i), "master", fmt.Sprint("127.0.111.2", i))))
	}
	f.addOutput(r.site, "success", bootstrap)
	f.addOutput(r.site, "timeout after the bootstrap", install, "--timeout", "3s")
	require.NoError(t, api.Apply(append(kubetest.Installed(rackCluster, testca.New().PEM()), kubetest.Operator("dns", "Progressing=True"))...))
	f.addOutput(r.site, "timeout while operators progress", install, "--timeout", "3s")
	require.NoError(t, api.Apply(kubetest.Operator("dns", "Progressing=False")))
	f.addOutput(r.site, "success", install, "--timeout", "1m")
	f.addOutput(r.site, "success", "agent status")
	f.addOutput(r.site, "success", "agent create cluster", "--yes", "--timeout", "1m", "--image-url", imageURL)
}

func (f *facts) showNodes(t *testing.T) {
	r, worker := newRack(t), bmctest.Plain("SN9", "52:54:00:00:09:00")
	r.build()
	api, kubeconfig := r.joinable(rackCluster, "own")
	r.env = append(r.env, "KUBECONFIG="+kubeconfig)
	r.write("nodes-config.yaml", nodesConfig("master-0 127.0.0.9"))
	f.addOutput(r.site, "name in use", "node-image create")
	f.addJSON(t, "report.json", r.read("report.json"))
	address := assistedtest.Address()
	r.write("nodes-config.yaml", nodesConfig("worker-1 "+address))
	f.addOutput(r.site, "success", "node-image create", "--report")
	f.addJSON(t, "report.json", r.read("report.json"))
	f.addOutput(r.site, "success", "agent inspect", nodeISO)

	r.set("bmc.yaml", "hosts", []object{{"hostname": "worker-1", "address": serveBMC(t, worker)}})
	add := r.startBooting([]*bmctest.BMC{worker}, "node-image create --boot --yes")
	f.addOutput(r.site, "timeout", "node-image monitor", "--timeout", "3s")
	require.NoError(t, api.Apply(kubetest.Node("worker-1", "worker", address)))
	f.addResult("success", "node-image create --boot", <-add)
	f.addOutput(r.site, "success", "node-image monitor")
	f.addOutput(r.site, "success", "node-image eject")
}
