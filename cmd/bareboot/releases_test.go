package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
	"github.com/bareboot/bareboot/internal/testutil/testca"
)

// firstReleaseTokens have no claim but the persona.
func firstReleaseTokens(t testing.TB) identity.Tokens {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	der, err := x509.MarshalPKIXPublicKey(key.Public())
	require.NoError(t, err)
	sign := func(scheme string) string {
		token, err := jwt.NewWithClaims(jwt.SigningMethodES256, jwt.MapClaims{"auth_scheme": scheme}).SignedString(key)
		require.NoError(t, err)
		return token
	}
	return identity.Tokens{
		PublicKey: base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})),
		User:      sign("userAuth"), Agent: sign("agentAuth"), Watcher: sign("watcherAuth"),
	}
}

func (s system) assertTokensNameTheInfraEnv(t testing.TB) {
	for _, name := range []string{"user", "agent"} {
		claims := jwt.MapClaims{}
		_, _, err := jwt.NewParser().ParseUnverified(strings.Fields(s.files["/etc/bareboot/"+name+".header"])[1], claims)
		require.NoError(t, err)
		assert.Contains(t, s.files["/etc/bareboot/settings"], fmt.Sprintf("INFRA_ENV_ID=%s\n", claims["infra_env_id"]))
	}
}

func TestStoredTokensAreRenewedOnlyWhereTheyCannotWork(t *testing.T) {
	t.Parallel()
	s, old := newSite(t, "single-node"), firstReleaseTokens(t)
	s.build().assertTokensNameTheInfraEnv(t)
	s.editState(func(state *assetdir.State) { state.Identity.Tokens = old })
	kubeconfig := s.read("auth/kubeconfig")
	for _, release := range []string{"4.16.1", "4.18.1"} {
		s.useRelease(release)
		s.build()
		assert.Equal(t, old, s.state().Identity.Tokens, release)
	}
	s.useRelease("4.17.1")
	s.ok("agent create image").says("refuses the stored tokens")
	s.systemOf(agentISO).assertTokensNameTheInfraEnv(t)
	s.ok("agent create image").omits("refuses the stored tokens")
	assert.Equal(t, kubeconfig, s.read("auth/kubeconfig"))
}

func TestSourcePolicyReplacesTheInstallersMirrorSet(t *testing.T) {
	t.Parallel()
	const file = "/etc/assisted/extra-manifests/image-digest-mirror-set.yaml"
	s := newSite(t, "single-node")
	allowed := object{"source": "quay.io/b", "mirrors": []any{"registry.example.com/b"}}
	s.set("install-config.yaml", "imageDigestSources", []object{{"source": "quay.io/a", "mirrors": []string{"registry.example.com/a"}}, allowed})
	assert.NotContains(t, s.build().files, file)

	s.set("install-config.yaml", "imageDigestSources.0.sourcePolicy", "NeverContactSource")
	assert.Equal(t, []object{{
		"apiVersion": "config.openshift.io/v1", "kind": "ImageDigestMirrorSet", "metadata": object{"name": "image-digest-mirror"},
		"spec": object{"imageDigestMirrors": []any{
			object{"source": "quay.io/a", "mirrors": []any{"registry.example.com/a"}, "mirrorSourcePolicy": "NeverContactSource"}, allowed,
		}},
	}}, parseYAML(t, s.build().files[file]))

	// A cluster refuses two policies for one source, so a manifest's own counts.
	const manifest = "apiVersion: config.openshift.io/v1\nkind: ImageTagMirrorSet\nspec:\n  imageTagMirrors:\n" +
		"  - {source: %s, mirrors: [registry.example.com/tags], mirrorSourcePolicy: %s}\n"
	s.write("openshift/tags.yaml", fmt.Sprintf(manifest, "quay.io/a", "AllowContactingSource"))
	s.ok("agent create image").says("imageDigestSources[0].sourcePolicy", "a manifest in openshift/ allows this source")
	assert.NotContains(t, s.systemOf(agentISO).files, file)
	s.write("openshift/tags.yaml", fmt.Sprintf(manifest, "quay.io/b", "NeverContactSource"))
	assert.Equal(t, 2, strings.Count(s.build().files[file], "NeverContactSource"))

	s.useRelease("4.15.1")
	s.ok("agent create image").says("does not reach the cluster", "blocks quay.io/b", "the install will fail")
	assert.NotContains(t, s.systemOf(agentISO).files, file)
}

func TestTheInitramfsKnowsItsDHCPHosts(t *testing.T) {
	t.Parallel()
	s := newSite(t, "three-node")
	s.set("agent-config.yaml", "hosts.2.networkConfig", nil)
	s.ok("agent create pxe-files")
	files := unpackLast(t, s.read("boot-artifacts/agent.x86_64-initrd.img"))
	assert.Contains(t, fmt.Sprint(files), "dhcp-macs/52:54:00:00:03:00")
	assert.NotContains(t, fmt.Sprint(files), "dhcp-macs/52:54:00:00:01:00")
}

func TestTheRendezvousHostIsAdvisedMoreMemory(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	for _, controller := range r.bmcs {
		controller.Change(func() { controller.System()["MemorySummary"] = object{"TotalSystemMemoryGiB": 16} })
	}
	const advice, line = "rendezvous host with under 20480 MiB", "agent preflight --all --skip-check address-in-use,dns,gateway,no-default-route"
	assert.Equal(t, 3, strings.Count(r.ok(line).stdout, advice), "any of them may get the address by DHCP")
	r.set("agent-config.yaml", "hosts.1.networkConfig.interfaces", []object{
		{"name": "eth0", "type": "ethernet", "ipv4": object{"enabled": true, "address": []object{{"ip": r.rendezvous, "prefix-length": 8}}}},
	})
	output := r.ok(line).stdout
	assert.Equal(t, 1, strings.Count(output, advice))
	assert.Regexp(t, `WARNINGS\s+hardware: master-1\s+.*\s+`+advice, output)
	r.useRelease("4.18.1")
	r.ok(line).omits(advice)
}

func TestAnotherVersionOfBarebootResumes(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	resume := func(text string) {
		run := r.start(createYes)
		run.await(text)
		run.await("Serving the image until")
		code, _ := fetch(t, http.MethodHead, r.bmcs[0].State().Boots[0])
		assert.Equal(t, http.StatusOK, code)
		require.NoError(t, run.Kill())
		run.finish()
	}
	resume("powered on")
	r.editState(func(state *assetdir.State) { state.Rollout.Image = "of other scripts" })
	resume("booted by another version of bareboot, from the same files")
	r.write("openshift/more.yaml", "kind: A\napiVersion: v1\n")
	r.run(createYes).exits(1).says("the files have changed")
	require.NoError(t, os.Remove(r.path("openshift/more.yaml")))

	r.editState(func(state *assetdir.State) { state.Rollout.Inputs = "" })
	resume("booted by an earlier bareboot")
	r.useRelease("4.20.1")
	r.run(createYes).exits(1).says("the files have changed")
	assert.Equal(t, []int{1, 1, 1}, r.counts(boots))
}

func TestAddedNodesFollowTheCluster(t *testing.T) {
	t.Parallel()
	api, s := startAPI(t), emptySite(t)
	api.grant(t, "bareboot-add-nodes")
	s.env = append(s.env, "KUBECONFIG="+api.kubeconfig(t, kubetest.Root))
	s.write("nodes-config.yaml", nodesConfig("worker-0 127.0.0.9"))
	const configAPI, machineAPI = "config.openshift.io/v1", "machineconfiguration.openshift.io/v1"
	apply := func(objects ...object) { require.NoError(t, api.Apply(objects...)) }
	run := func(release string) {
		apply(runningCluster(rackCluster, release, fakeRelease(t, release).ByDigest)...)
	}
	asLimited := "node-image create --kubeconfig " + api.kubeconfig(t, kubetest.Limited)

	t.Run("tokens", func(t *testing.T) {
		run("4.17.1")
		s.ok("node-image create")
		s.editState(func(state *assetdir.State) {
			state.Nodes.Tokens = firstReleaseTokens(t)
			state.Nodes.Tokens.Expiry = time.Now().Add(47 * time.Hour)
		})
		s.ok("node-image create")
		s.systemOf(nodeISO).assertTokensNameTheInfraEnv(t)
	})

	t.Run("credentials", func(t *testing.T) {
		if api.real == nil {
			t.Skip("the fake API has no tokens")
		}
		s.run("node-image create --kubeconfig", api.kubeconfig(t, "expired")).exits(1).says("log in again").omits("another cluster")
		// The provider sends a token that has not expired as it is, and the server knows no such user.
		token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"exp": time.Now().Add(time.Hour).Unix()}).SignedString([]byte("key"))
		require.NoError(t, err)
		text, _ := os.ReadFile(api.kubeconfig(t, "oidc"))
		s.write("oidc", strings.Replace(string(text), `"token": "oidc"`,
			`"auth-provider": {"name": "oidc", "config": {"idp-issuer-url": "https://127.0.0.1:1", "client-id": "c", "id-token": "`+token+`"}}`, 1))
		s.run("node-image create --kubeconfig oidc").exits(1).says("log in again")
	})

	t.Run("CAs", func(t *testing.T) {
		install, proxy, registry := testca.New().PEM(), testca.New().PEM(), testca.New().PEM()
		apply(
			kubetest.New(configAPI, "Proxy", "cluster", object{"spec": object{"trustedCA": object{"name": "custom-ca"}}}),
			kubetest.New(configAPI, "Image", "cluster", object{"spec": object{"additionalTrustedCA": object{"name": "registry-cas"}}}),
			kubetest.New("v1", "ConfigMap", "openshift-config/user-ca-bundle", object{"data": object{"ca-bundle.crt": install}}),
			kubetest.New("v1", "ConfigMap", "openshift-config/custom-ca", object{"data": object{"ca-bundle.crt": install + proxy}}),
			kubetest.New("v1", "ConfigMap", "openshift-config/registry-cas", object{"data": object{"a..5000": strings.TrimSpace(registry), "b": proxy}}),
		)
		s.ok("node-image create")
		assert.Equal(t, install+proxy+registry, s.systemOf(nodeISO).files["/etc/pki/ca-trust/source/anchors/domain.crt"])
		if api.real != nil {
			s.ok(asLimited).says("may lack a CA", "openshift-config/custom-ca", "openshift-config/registry-cas")
		}
	})

	t.Run("OS stream", func(t *testing.T) {
		// The release has only the RHEL 9 ISO, so a build that wants the other fails.
		release := rhel9OnlyRelease(t, "5.0.1")
		now := object{"version": "5.0.1", "image": release}
		installedAs := func(first string) {
			apply(kubetest.New(configAPI, "ClusterVersion", "version", object{"spec": object{"clusterID": "4c1b7a5e-7d0e-4b53-9a54-0d2f6c1e8a90"},
				"status": object{"desired": now, "history": []object{now, {"version": first}}}}))
		}
		failsForRHEL10 := func() {
			// The fake lists one checksum for both streams, so a cached ISO would do.
			s.env = append(s.env, "XDG_CACHE_HOME="+t.TempDir())
			s.run(asLimited).exits(1).says("coreos10-x86_64.iso")
		}
		installedAs("5.0.0")
		failsForRHEL10()
		installedAs("4.22.3")
		s.ok(asLimited).omits("OS stream")
		apply(kubetest.New(machineAPI, "OSImageStream", "cluster", object{"status": object{"defaultStream": "rhel-10"}}))
		failsForRHEL10()
		apply(kubetest.New(machineAPI, "MachineConfigPool", "worker", object{"spec": object{"osImageStream": object{"name": "rhel-9"}}}))
		s.ok(asLimited)
	})
}

func pushRelease(t testing.TB, release releasetest.Release) releasetest.Pushed {
	server := httptest.NewServer(releasetest.NewRegistry(t.TempDir()))
	t.Cleanup(server.Close)
	release.ISOs = map[string]string{"x86_64": baseISO(t, "x86_64")}
	pushed, err := release.Push(server.Listener.Addr().String())
	require.NoError(t, err)
	return pushed
}

func rhel9OnlyRelease(t testing.TB, version string) string {
	return pushRelease(t, releasetest.Release{Version: version, Prefixes: []string{"coreos"}}).ByDigest
}

func TestPreflightDemandsTheSignaturesThatNodesWill(t *testing.T) {
	t.Parallel()
	const line = "agent preflight --all --skip-check address-in-use,dns,gateway,ntp"
	mirrored := func(version string, isUnsigned bool) *site {
		s, pushed := newSite(t, "single-node"), pushRelease(t, releasetest.Release{Version: version, Mirrored: true, IsUnsigned: isUnsigned})
		s.moveToLoopback()
		host, _, _ := strings.Cut(pushed.ByTag, "/")
		s.set("bareboot.yaml", "release", version)
		s.set("install-config.yaml", "imageDigestSources", []object{
			{"source": releasetest.ReleaseSource, "mirrors": []string{host + "/ocp/release"}},
			{"source": releasetest.ComponentSource, "mirrors": []string{host + "/ocp/components"}},
		})
		return s
	}
	s := mirrored("4.20.2", true)
	s.ok(line).omits("release-signatures")
	s.set("install-config.yaml", "featureSet", "TechPreviewNoUpgrade")
	s.run(line).exits(1).says("1 of 1 are missing (release)")

	s = mirrored("4.21.3", true)
	s.run(line).exits(1).says("1 of 1 are missing (release)", "/ocp/release:sha256-", "--remove-signatures=false", "--skip-check release-signatures")
	s.ok(line + ",release-signatures").says("images are present")
	s.env = append(s.env, "OPENSHIFT_INSTALL_EXPERIMENTAL_DISABLE_IMAGE_POLICY=true")
	s.ok(line)

	mirrored("4.22.1", true).run(line).exits(1).says("6 of 6 are missing", "agent-installer-api-server")
	mirrored("4.22.1", false).ok(line).says("signature that the nodes require is present (6)")
}
