package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/logfile"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/internal/testutil/bundletest"
)

// These tests go on from TestNoSecretLeaks, for the secrets that are in none of the two configs.

// quoteRequest refuses a request with an error that quotes its credentials, as some proxies and BMCs do.
func quoteRequest(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(io.LimitReader(r.Body, 200))
	message := fmt.Sprintf("REFUSED %s %s", r.Header.Get("Authorization"), body)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusBadRequest)
	_ = json.NewEncoder(w).Encode(object{
		"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": http.StatusBadRequest, "message": message,
		"error": object{"message": message}, "errors": []object{{"code": "DENIED", "message": message}},
	})
}

func basic(user, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
}

func TestNoSecretOfASheetLeaks(t *testing.T) {
	t.Parallel()
	s := withExampleSheet(t)
	s.write("secret.json", pullsecret.Of("quay.io", "user", "MARKER-pull"))
	quoting := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && strings.HasSuffix(strings.TrimSuffix(r.URL.Path, "/"), "/v1") {
			bmctest.Plain("SN").ServeHTTP(w, r)
			return
		}
		quoteRequest(w, r)
	}))
	defer quoting.Close()
	const header, rest = "hostname,bmc,username,password,ip,gateway,dns\n", ",127.0.111.20/24,127.0.111.1,127.0.111.1\n"
	bmc, printed := serveBMC(t, bmctest.Plain("SN", "52:54:00:00:01:00")), ""
	line := initLine + " --release 4.20.2 --name sno --domain example.com --rediscover --dir site"
	for _, text := range []string{
		header + "sno," + bmc + ",admin,MARKER-wrong" + rest,
		header + "sno," + quoting.URL + ",admin,MARKER-quoted" + rest,
		// The password is in each other place that a slip can put it.
		header + "sno," + bmc + ",admin,,MARKER-right" + rest,
		header + "sno," + bmc + ",MARKER-left" + rest,
		header + "sno," + bmc + `,admin,"MARKER-quote` + rest,
		header + "sno,http://admin:MARKER-url@127.0.0.1:1,admin," + rest,
		"sno," + bmc + ",admin,MARKER-no-header" + rest,
		strings.Replace(header, "password", "passwordEnv", 1) + "sno," + bmc + ",admin,MARKER-variable" + rest,
		header + "sno," + bmc + ",admin," + bmctest.Password + rest,
	} {
		s.write("hosts.csv", text)
		printed += s.transcript(line, "agent discover --hosts hosts.csv --dir "+t.TempDir())
	}
	assert.Contains(t, printed, "REFUSED")
	assert.NotContains(t, s.read("site/"+assetdir.OriginFile), bmctest.Password)
	s.keepsSecret(printed, "MARKER", pullAuth, bmctest.Password, basic("admin", "MARKER-quoted"))
}

func TestNoLoginOfARegistryLeaks(t *testing.T) {
	t.Parallel()
	g, target := newAirGap(newSite(t, "single-node")), bundletest.NewSource(t)
	g.write("secret.json", pullsecret.Merge(pullsecret.Of(g.source.Host, "user", "MARKER-pull"), pullsecret.Of(target.Host, "user", "MARKER-pull")))
	create := "bundle create" + g.createArguments() + " --release 4.20.2 --pull-secret secret.json"
	push := "bundle push " + g.bundle + " " + target.Host + " --pull-secret secret.json"
	withLogin := func(isQuoted bool) {
		for _, registry := range []*bundletest.Source{g.source, target} {
			registry.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				switch {
				case r.Header.Get("Authorization") != "Basic "+pullAuth:
					w.Header().Set("WWW-Authenticate", `Basic realm="a"`)
					w.WriteHeader(http.StatusUnauthorized)
				case isQuoted && r.Method != http.MethodHead:
					quoteRequest(w, r)
				default:
					next.ServeHTTP(w, r)
				}
			})
		}
	}
	withLogin(true)
	printed := g.transcript(create)
	withLogin(false)
	printed += g.transcript(create, push, "bundle list "+g.bundle, "bundle verify "+g.bundle, "site serve --print-unit")
	withLogin(true)
	printed += g.transcript(push)
	result{t: t, stdout: printed}.says("the registry answers HTTP 400", "the registry refuses it (HTTP 400)")

	stored, err := assetdir.ReadRegistry(g.dir)
	require.NoError(t, err)
	login := basic(stored.User, stored.Password)
	serve := g.start("site serve --log-level debug --output json")
	serve.await("Serving until")
	for authorization, want := range map[string]int{login: http.StatusOK, pullAuth: http.StatusUnauthorized} {
		code, body := fetch(t, http.MethodGet, "https://"+g.registry()+"/v2/_catalog", "Authorization", "Basic "+authorization)
		assert.Equal(t, want, code)
		printed += body
	}
	printed += g.transcript("agent validate", "agent create image", "agent inspect "+agentISO, "agent create site-files", "agent create hub-manifests")
	require.NoError(t, serve.Signal(os.Interrupt))
	printed += serve.finish().all()

	whole := g.read(assetdir.RegistryFile)
	for _, damaged := range []string{whole[:len(whole)-20], strings.Replace(whole, `"`+stored.Password, stored.Password, 1), strings.Replace(whole, "KEY-----", "KEY", 1)} {
		g.write(assetdir.RegistryFile, damaged)
		printed += g.transcript("site serve --print-unit")
	}
	g.keepsSecret(printed, "MARKER", pullAuth, stored.Password, login, "PRIVATE KEY", strings.Split(stored.CA.Key, "\n")[1])
}

func TestNoTokenOfAKubeconfigLeaks(t *testing.T) {
	t.Parallel()
	s := inInstalled(t).site
	quoting := httptest.NewTLSServer(http.HandlerFunc(quoteRequest))
	defer quoting.Close()
	kubeconfig := fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: true}}], users: [{name: u, user: {token: sha256~MARKER-file}}]}`, quoting.URL)
	s.write("quoting", kubeconfig)
	s.write("broken", strings.Replace(kubeconfig, "sha256~MARKER-file", "[MARKER-list]", 1))
	printed := ""
	for _, line := range []string{"cluster configure", "cluster upgrade --release 127.0.0.1:1/release:4.20.3 --yes", removeYes} {
		printed += s.transcript(line+" --token MARKER-flag", line+" --kubeconfig quoting", line+" --kubeconfig broken")
	}
	assert.Contains(t, printed, "REFUSED")
	assert.Contains(t, s.read(logfile.Current), "Deleted Node worker-0")
	s.keepsSecret(printed, "MARKER", "PRIVATE KEY", examplePullAuth)
}

func TestNoSecretOfAFleetOrAnApplyLeaks(t *testing.T) {
	t.Parallel()
	f := newStores(t, "a")
	a := f.byName["a"]
	f.write("secret.json", pullsecret.Of("quay.io", "user", "MARKER-pull"))
	f.set("bareboot.yaml", "pullSecretFile", "secret.json")
	a.set("install-config.yaml", "proxy", object{"httpProxy": "http://user:MARKER-proxy@127.0.0.1:1", "noProxy": "127.0.0.0/8"})
	printed := f.transcript("fleet validate", "fleet create image", "fleet create hub-manifests", "fleet preflight", "fleet status", "fleet configure")
	server, urls := f.serveAll("--log-level debug")
	fetch(t, http.MethodGet, urls["a"])
	printed += server.interrupt().all()
	create := f.start("fleet create cluster --yes --log-level debug")
	create.await("node: powered on")
	require.NoError(t, create.Signal(os.Interrupt))
	printed += create.finish().all()

	f.write("secret.json", pullsecret.Of("quay.io", "user", "MARKER-new"))
	a.replace("install-config.yaml", "MARKER-proxy", "MARKER-other")
	applied := a.transcript("agent apply --yes")
	assert.Contains(t, applied, "pullSecret")
	id := a.state().Identity
	secrets := []string{
		"MARKER", pullAuth, basic("user", "MARKER-new"), bmctest.Password, id.KubeadminPassword, id.Tokens.User, id.Tokens.Watcher, "PRIVATE KEY",
	}
	f.keepsSecret(printed+applied+a.read(assetdir.RevisionFile), secrets...)
	assert.NotContains(t, a.read(logfile.Current), a.state().Rollout.Serving.Token)
}

func TestNoTokenOfAWipeLeaks(t *testing.T) {
	t.Parallel()
	r := newSingleNode(t)
	r.build()
	r.powerOn()
	r.runCluster(r.signers())
	id := r.state().Identity
	wipe := r.start(wipeYes + " --log-level debug --output json")
	booted, pathToken := r.bootedSystem(r.bmcs[0]), r.state().Wipe.Serving.Token
	reportWipe(t, booted, r.rendezvous, rackMAC(0), "wiped", allDone)
	printed := wipe.finish().exits(0).all()
	r.keepsSecret(printed, bmctest.Password, examplePullAuth, id.KubeadminPassword, id.Tokens.Watcher, "PRIVATE KEY")
	assert.NotContains(t, r.read(logfile.Current), pathToken)
	// Only the sum of the token for the hosts' reports is ever stored.
	require.NotEmpty(t, booted.tokenSum())
	for _, word := range regexp.MustCompile(`\w+`).FindAllString(fmt.Sprint(printed, r.read(logfile.Current), r.files()), -1) {
		require.NotEqual(t, booted.tokenSum(), sumOf(word))
	}
}
