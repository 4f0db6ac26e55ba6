package main

import (
	"archive/tar"
	"compress/gzip"
	"io"
	"net/http"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/logfile"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
)

func TestEveryCommandThatWaitsOrAsksKeepsALog(t *testing.T) {
	for _, command := range commandTree(newApp().root()) {
		if command.Flags().Lookup("timeout") != nil || command.Flags().Lookup("yes") != nil {
			assert.True(t, isLogged(command), command.CommandPath())
		}
	}
}

func gatheredLog(t *testing.T, archive string) string {
	unpacked, err := gzip.NewReader(strings.NewReader(archive))
	require.NoError(t, err)
	for members := tar.NewReader(unpacked); ; {
		header, err := members.Next()
		require.NoError(t, err)
		if path.Base(header.Name) == "bareboot.log" {
			text, err := io.ReadAll(members)
			require.NoError(t, err)
			return string(text)
		}
	}
}

func TestALongCommandKeepsItsTraceForGather(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	r.set("bmc.yaml", "hosts", []object{{"hostname": "master-0", "address": r.urls[0]}})
	create := r.start(createYes + " --log-level warn")
	create.await("by hand, from http")
	service := r.serve(installFailed("The disk is full"))
	create.finish().exits(5).omits("HTTP request")
	service.Close()

	id := r.state().Identity
	secrets := []string{bmctest.Password, examplePullAuth, id.KubeadminPassword, id.Tokens.Watcher, r.state().Rollout.Serving.Token}
	result{t: t, stdout: r.read(logfile.Current)}.omits(secrets...).says(
		"Started `bareboot agent create cluster --log-level --yes`", "powered on", "by hand, from http", "The disk is full", "Exit code 5",
		"url="+r.urls[0]+"/redfish/v1", "url=http://"+common.registry+"/v2/", "url=http://"+r.rendezvous+":8090/api/",
		"url=https://api."+rackCluster+":6443/api", ":6443/readyz",
	)

	// With every host silent, the log is still worth an archive.
	r.write(logfile.Previous, "older line with "+id.KubeadminPassword+"\n")
	gathered := r.run("agent gather").exits(1).says("only bareboot's own log")
	result{t: t, stdout: gatheredLog(t, r.read(strings.TrimSpace(gathered.stdout)))}.omits(secrets...).says("older line", "Exit code 5")
}

func TestTheTraceHidesThePathOfTheUsersImage(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	r.build()
	r.ok("agent boot --yes --image-url", fileServer(t, withRanges))
	result{t: t, stdout: r.read(logfile.Current)}.says("method=HEAD").omits("agent.iso")
}

func TestALogThatCannotBeWrittenFailsNothing(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	r.build()
	for _, name := range []string{logfile.Current, logfile.Previous} {
		require.NoError(t, os.MkdirAll(r.path(name+"/taken"), 0o700))
	}
	r.ok("agent eject").omits("bareboot.log")
}

func TestATimeoutBeforeTheWaitNamesItsFlag(t *testing.T) {
	t.Parallel()
	r := newSingleNode(t)
	hung := fileServer(t, func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
	r.set("bmc.yaml", "hosts.0.address", strings.TrimSuffix(hung, "/images/agent.iso"))
	for _, line := range []string{createYes, "agent boot --yes"} {
		t.Log(r.run(line+" --timeout 2s").exits(1).says("timed out after 2s", "a longer --timeout").omits("deadline exceeded").stderr)
	}
}

func TestGitAddTakesNoSecret(t *testing.T) {
	t.Parallel()
	s := newSite(t, "three-node")
	s.write("bmc.yaml", "")
	for _, what := range []string{
		"image", "pxe-files", "config-image", "cluster-manifests", "unconfigured-ignition", "hub-manifests", "site-files", "certificates",
	} {
		s.ok("agent create " + what)
	}
	external(t, "git", "init", "--quiet", s.dir)
	added := strings.Fields(external(t, "git", "-C", s.dir, "ls-files", "--others", "--exclude-standard"))
	assert.Subset(t, added, []string{"install-config.yaml", "agent-config.yaml", "release.lock"})
	for _, name := range added {
		info, err := os.Stat(s.path(name))
		require.NoError(t, err)
		isInput := strings.HasSuffix(name, "-config.yaml") || name == "bareboot.yaml"
		assert.True(t, isInput || info.Mode()&0o044 != 0, "%s is private", name)
	}
	s.ok("agent create image").omits("git")

	s.write(".gitignore", "mine\n")
	s.ok("agent create image").says("git would add files with secrets: " + agentISO)
	assert.Equal(t, "mine\n", s.read(".gitignore"))
	assert.NotContains(t, external(t, "git", "-C", s.dir, "ls-files", "--others", "--exclude-standard"), ".bareboot")
}

func TestShortCommandsTraceTheirRequests(t *testing.T) {
	t.Parallel()
	const debug = " --log-level debug"
	r := newSingleNode(t)
	r.run("agent preflight"+debug).says("url="+r.urls[0]+"/redfish/v1/Systems", "url=http://"+common.registry+"/v2/").omits(bmctest.Password)
	r.write("hosts.csv", "hostname,role,bmc,username,password\na,master,"+r.urls[0]+",admin,"+bmctest.Password+"\n")
	emptySite(t).run("agent discover"+debug+" --hosts", r.path("hosts.csv")).says("url=" + r.urls[0] + "/redfish/").omits(bmctest.Password)

	live := fileServer(t, func(w http.ResponseWriter, request *http.Request) { http.ServeFile(w, request, baseISO(t, "x86_64")) })
	r.ok("agent create image"+debug+" --base-iso", live+"?signature=s1gned").says("url=" + live + " status=200").omits("s1gned")
	r.run("agent gather"+debug).says("url=http://"+r.rendezvous+":8090/api/", "url=https://api."+rackCluster+":6443/")

	registry, _, _ := strings.Cut(fileServer(t, func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+request.Host+`/token",service="s"`)
		w.WriteHeader(http.StatusUnauthorized)
	}), "/images")
	r.run("agent create image"+debug+" --release", strings.TrimPrefix(registry, "http://")+"/ocp/release:4.20.2-x86_64").
		says("url=" + registry + "/token status=401")
	assert.NoFileExists(t, r.path(logfile.Current))
}
