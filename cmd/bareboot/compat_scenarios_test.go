package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/internal/testutil/bundletest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
	"github.com/bareboot/bareboot/internal/testutil/testca"
)

// These scenarios show the exit codes, served paths and JSON keys that TestTheCommandLineOnlyGrows holds.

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

func (f *facts) showInit(t *testing.T) {
	s := withExampleSheet(t)
	_, mirrors := mirrorWith(t, "4.20.2")
	inputs := append(strings.Fields(initLine)[1:], mirrors...)
	f.addOutput(s, "missing flag", "init", "--dir", "sites")
	f.addOutput(s, "success", "init", append(inputs, "--dir", "sites", "--release", "4.20")...)
	s.replace("hosts.csv", "ntp.example.com", "time.example.com")
	f.addOutput(s, "success", "init", "--dir", "sites")
	f.addOutput(s, "success", "release list", "4.20", "--dir", "sites")

	s = emptySite(t)
	s.write("hosts.csv", "hostname,mac\nworker-0,"+workerMAC+"\n")
	f.addOutput(s, "success", "node-image discover", "--hosts", "hosts.csv")
}

// addServer starts a command that prints one document, and then serves.
func (f *facts) addServer(s *site, command string) *running {
	server := s.start(command + " --log-level error --output json")
	for !json.Valid([]byte(server.seen.String())) {
		server.await("}")
	}
	f.addJSON(s.t, command, server.seen.String())
	return server
}

func (f *facts) showAirGap(t *testing.T) {
	g := newAirGap(newSite(t, "three-node"))
	f.addOutput(g.site, "success", "bundle create", strings.Fields(g.createArguments()+" --release 4.20.2")...)
	f.addOutput(g.site, "success", "bundle list", g.bundle)
	f.addOutput(g.site, "success", "bundle verify", g.bundle)
	f.addOutput(g.site, "success", "bundle push", g.bundle, bundletest.NewSource(t).Host+"/ocp")

	standin, kubeconfig := kubetest.Start(t)
	cluster := installedFrom(g, runningAPI{apiServer: standin, adminKubeconfig: kubeconfig})
	g.source.Push(releasetest.Release{Version: "4.20.3", Previous: []string{"4.20.2"}, Mirrored: true})
	g.create("--release", "4.20.3").exits(0)
	upgrade := []string{"--release", "4.20.3", "--kubeconfig", kubeconfig}
	f.addOutput(g.site, "no registry", "cluster upgrade", append(upgrade, "--yes")...)
	server := f.addServer(g.site, "site serve")
	f.addOutput(g.site, "success", "cluster upgrade", append(upgrade, "--dry-run")...)
	asking := g.start("cluster upgrade --yes " + strings.Join(upgrade, " "))
	asking.await("Asked for release")
	require.True(t, cluster.Sync())
	asking.await("Operators: 0 of")
	f.add("exit cluster upgrade: interrupt = %d", asking.interrupt().code)
	cluster.UpgradeOperators()
	cluster.UpgradeNodes("master", 3)
	cluster.UpgradeNodes("worker", 2)
	cluster.Complete()
	f.addOutput(g.site, "success", "cluster upgrade", upgrade...)
	f.add("exit site serve: interrupt = %d", server.interrupt().code)

	bundletest.FlipByte(t, g.largestBlob())
	f.addOutput(g.site, "damaged", "bundle verify", g.bundle)
}

func (f *facts) showApply(t *testing.T) {
	s := inEditedInstall(t).site
	f.addOutput(s, "success", "agent apply", "--dry-run")
	f.addOutput(s, "success", "agent apply", "--yes")
}

func (f *facts) showFleet(t *testing.T) {
	s := newStores(t, "a", "b")
	for _, command := range []string{"fleet validate", "fleet preflight", "fleet create image", "fleet create hub-manifests"} {
		f.addOutput(s.site, "success", command)
	}
	f.add("exit fleet serve: interrupt = %d", f.addServer(s.site, "fleet serve").interrupt().code)
	create := s.startBooting([]*bmctest.BMC{s.byName["a"].bmc}, "fleet create cluster --yes a")
	api := s.byName["a"].finishInstall()
	f.addResult("success", "fleet create cluster", <-create)
	require.NoError(t, api.Apply(runningCluster("a.example.com", "4.20.2", "unused")[1]))
	f.addOutput(s.site, "success", "fleet status", "a")
	f.addOutput(s.site, "success", "fleet configure", "a")
	s.byName["b"].set("agent-config.yaml", "hosts.0.role", "mater")
	f.addOutput(s.site, "one site fails", "fleet validate")
}

func (f *facts) showDay2(t *testing.T) {
	s := inInstalled(t).site
	s.write("post-install/shop.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
	f.addOutput(s, "success", "cluster configure", "--dry-run")
	f.addOutput(s, "unknown node", "node remove", "worker-9", "--yes")
	f.addOutput(s, "success", "node remove", "worker-0", "--yes")
}

func (f *facts) showWipe(t *testing.T) {
	s := inRunningNode(t).site
	f.addOutput(s, "success", "agent destroy cluster", "--wipe", "--dry-run", "--keep-disk", "secondSN0")
	f.addOutput(s, "success", "agent destroy cluster", "--wipe", "--yes")
}
