package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

// judge runs another project's program in the asset directory, which is also its home.
func (g *airGap) judge(line string) result {
	words := strings.Fields(line)
	command := exec.CommandContext(g.t.Context(), testenv.Program(g.t, words[0]), words[1:]...)
	command.Dir = g.dir
	command.Env = append([]string{"HOME=" + g.dir, "REGISTRY_AUTH_FILE=auth.json", "SSL_CERT_FILE=mirror/ca-bundle.crt"}, deadProxy...)
	return resultOf(g.t, command)
}

// serveAsHostsSeeIt gives the judges the login, the CA and the mirrors that the hosts get.
func (g *airGap) serveAsHostsSeeIt() {
	g.ok("agent create cluster-manifests")
	g.write("auth.json", parseYAML(g.t, g.read("cluster-manifests/pull-secret.yaml"))[0]["stringData"].(object)[".dockerconfigjson"].(string))
	g.write(".config/containers/registries.conf", g.read("mirror/registries.conf"))
	g.start("site serve").await("Serving until")
}

func TestOcReadsTheReleaseThroughTheRegistry(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "oc")
	g := newAirGap(newSite(t, "single-node")).cutOff()
	g.serveAsHostsSeeIt()
	release := g.registry() + "/openshift/release-images@" + g.pushed.Digest
	g.judge("oc adm release info -a auth.json "+release).exits(0).says("4.20.2", "machine-os-images")
	g.judge("oc adm release extract -a auth.json --to extracted " + release).exits(0)
	assert.Contains(t, g.read("extracted/image-references"), releasetest.ComponentSource)
	g.write("none.json", "{}")
	g.judge("oc adm release info -a none.json " + release).exits(1).says("no basic auth credentials")
}

func TestSkopeoEnforcesASigstorePolicyThroughTheRegistry(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "skopeo")
	g := newAirGap(newSite(t, "single-node"))
	g.pushed = g.source.Push(releasetest.Release{Version: "4.21.1", Mirrored: true, IsUnsigned: true})
	g.write("passphrase", "passphrase")
	g.write("registries.d/all.yaml", "default-docker: {use-sigstore-attachments: true}")
	g.judge("skopeo generate-sigstore-key --output-prefix key --passphrase-file passphrase").exits(0)
	g.judge(fmt.Sprintf("skopeo --insecure-policy --registries.d registries.d copy --src-tls-verify=false --dest-tls-verify=false --preserve-digests "+
		"--sign-by-sigstore-private-key key.private --sign-passphrase-file passphrase --sign-identity %s:4.21.1-x86_64 docker://%s docker://%[2]s",
		releasetest.ReleaseSource, g.pushed.ByTag)).exits(0)
	g.source.Push(releasetest.Release{Version: "4.21.2", Mirrored: true, IsUnsigned: true})
	g.create("--release", "4.21.1", "--release", "4.21.2").exits(0).says("no sigstore signature for 1 images of release 4.21.2").omits("images of release 4.21.1")
	g.source.Close()
	g.set("bareboot.yaml", "release", "4.21.1")
	g.serveAsHostsSeeIt()

	g.write("policy.json", `{"default":[{"type":"sigstoreSigned","keyPath":"key.pub","signedIdentity":{"type":"matchRepoDigestOrExact"}}]}`)
	pull := "skopeo --policy policy.json --registries.d registries.d copy docker://" + releasetest.ReleaseSource + "@%s dir:pulled"
	g.judge(fmt.Sprintf(pull, g.pushed.Digest)).exits(0)
	var listing struct{ Releases []struct{ Digest string } }
	g.ok("bundle list -o json", g.bundle).decode(&listing)
	g.judge(fmt.Sprintf(pull, listing.Releases[1].Digest)).exits(1).says("A signature was required")
}

func TestDockerRegistryTakesAPush(t *testing.T) {
	t.Parallel()
	program, address := testenv.Program(t, "docker-registry"), assistedtest.Address()+":5000"
	g := newAirGap(newSite(t, "single-node"))
	multi := g.source.Push(releasetest.Release{Version: "4.21.0", Mirrored: true}, "x86_64", "aarch64")
	g.create("--release", "4.21.0-multi").exits(0)
	g.cutOff()
	g.write("registry.yaml", fmt.Sprintf("version: 0.1\nstorage: {filesystem: {rootdirectory: %s}}\nhttp: {addr: %q}\n", t.TempDir(), address))
	registry := exec.CommandContext(t.Context(), program, "serve", g.path("registry.yaml"))
	require.NoError(t, registry.Start())
	t.Cleanup(func() { _ = registry.Wait() })
	require.Eventually(t, func() bool {
		response, err := http.Get("http://" + address + "/v2/")
		return err == nil && response.Body.Close() == nil
	}, time.Minute, 20*time.Millisecond)

	g.ok("bundle push", g.bundle, address+"/site")
	// A bundle that is made from that registry has the same bytes, signatures included.
	back := filepath.Join(t.TempDir(), "back")
	g.ok("bundle create --release 4.20.2 --release 4.21.0-multi", back, "--signature-store", "http://127.0.0.1:1",
		"--mirror", releasetest.ReleaseSource+"="+address+"/site/openshift/release-images",
		"--mirror", releasetest.ComponentSource+"="+address+"/site/openshift/release")
	want, _ := os.ReadDir(g.bundle + "/blobs/sha256")
	got, _ := os.ReadDir(back + "/blobs/sha256")
	assert.Equal(t, fmt.Sprint(want), fmt.Sprint(got))
	var original, copied struct {
		Releases []struct{ SigstoreSignatures int }
	}
	g.ok("bundle list -o json", g.bundle).decode(&original)
	g.ok("bundle list -o json", back).decode(&copied)
	assert.Equal(t, original, copied)
	assert.FileExists(t, back+"/blobs/sha256/"+multi.Digest[7:])
}
