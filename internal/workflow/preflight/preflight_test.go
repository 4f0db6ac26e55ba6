package preflight

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

func newChecker(spec site.Spec, through network) *checker {
	return &checker{Options: workflow.Options{}.WithDefaults(), Spec: spec, network: through}
}

func runProbes(t *testing.T, c *checker, probes ...probe) []status.Check {
	checks, err := c.run(t.Context(), probes)
	require.NoError(t, err)
	assertWellFormed(t, checks)
	return checks
}

// assertWellFormed has the rules for every check.
func assertWellFormed(t *testing.T, checks []status.Check) {
	t.Helper()
	for _, check := range checks {
		assert.Contains(t, workflow.CheckIDs(), check.ID)
		assert.NotContains(t, check.Detail, "; ", "the remedy is in the detail")
		if check.Outcome == failed || check.Outcome == warning {
			assert.NotEmpty(t, check.Remedy, "%+v", check)
		}
	}
}

// assertCheck compares the start of "outcome: detail | remedy".
func assertCheck(t *testing.T, want string, check status.Check) {
	t.Helper()
	got := fmt.Sprintf("%s: %s | %s", check.Outcome, check.Detail, check.Remedy)
	assert.True(t, strings.HasPrefix(got, want), "got  %s\nwant %s", got, want)
}

// dhcpSite returns a directory whose one host has no static address, so that only the registry is contacted.
func dhcpSite(t *testing.T, hostname, moreInstallConfig string) workflow.Options {
	dir := t.TempDir()
	for name, text := range map[string]string{
		config.InstallConfigFile: `apiVersion: v1
metadata: {name: lab}
baseDomain: example.com
controlPlane: {name: master, replicas: 1}
compute: [{name: worker, replicas: 0}]
networking: {machineNetwork: [{cidr: 192.0.2.0/24}]}
platform: {none: {}}
pullSecret: '{"auths":{"own.example.com":{"auth":"dXNlcjpwYXNzd29yZA=="}}}'
` + moreInstallConfig,
		config.AgentConfigFile: fmt.Sprintf(`apiVersion: v1beta1
rendezvousIP: 192.0.2.20
hosts: [{hostname: %s, interfaces: [{name: eth0, macAddress: %q}]}]`, hostname, hostMAC),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return workflow.Options{Dir: dir, CacheDir: t.TempDir()}
}

func TestRunWithNothingToContact(t *testing.T) {
	options := dhcpSite(t, "node", "")
	checks, err := Run(t.Context(), options)
	require.NoError(t, err)
	assertWellFormed(t, checks)
	var names []string
	for _, check := range checks {
		assert.Equal(t, notChecked, check.Outcome)
		names = append(names, check.ID+": "+check.Subject)
	}
	require.Equal(t, []string{"dns: resolvers from DHCP", "ntp: time servers", "release-images: the release", "bmc-login: node"}, names)
	assertCheck(t, "not checked: no release is chosen | use Options.Release", checks[2])
	assert.NoError(t, Failure(checks))

	options.SkipChecks = []string{"dns", "release-images", "bmc-login"}
	remaining, err := Run(t.Context(), options)
	require.NoError(t, err)
	assert.Equal(t, checks[1:2], remaining)

	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = Run(canceled, options)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestProblemsInTheFilesComeFirst(t *testing.T) {
	var invalid *config.Error
	checks, err := Run(t.Context(), dhcpSite(t, "node", "fips: maybe\n"))
	require.ErrorAs(t, err, &invalid)
	assert.True(t, invalid.Diagnostics.HasErrors())
	assert.Empty(t, checks)

	options := dhcpSite(t, "localhost", "")
	_, err = Run(t.Context(), options)
	require.ErrorAs(t, err, &invalid)
	message, advice := hint.Split(err)
	assert.Equal(t, "1 of the warnings say that the install will fail", message)
	assert.Equal(t, "fix the files, or use Options.SkipChecks=hostname", advice)

	options.SkipChecks = []string{"hostname"}
	_, err = Run(t.Context(), options)
	assert.NoError(t, err)
}

func TestTheExamplesPlaceholdersFail(t *testing.T) {
	options := workflow.Options{
		Dir: filepath.Join(testenv.Root(), "examples", "single-node"), CacheDir: t.TempDir(),
		SkipChecks: []string{"dns", "gateway", "ntp", "address-in-use"},
	}
	checks, err := Run(t.Context(), options)
	require.NoError(t, err)
	assertWellFormed(t, checks)
	require.Greater(t, len(checks), 2, "the live checks run too")
	assert.ElementsMatch(t, []string{"pullSecret in install-config.yaml failed", "sshKey in install-config.yaml failed"},
		[]string{checks[0].Subject + " " + string(checks[0].Outcome), checks[1].Subject + " " + string(checks[1].Outcome)})

	options.SkipChecks = append(options.SkipChecks, "placeholder")
	checks, err = Run(t.Context(), options)
	require.NoError(t, err)
	assert.NoError(t, Failure(checks))
}

func TestTheExamplesKeyDoesNotStopAResumedInstall(t *testing.T) {
	key := config.Diagnostics{{Check: "placeholder", Field: "sshKey"}}
	assert.Error(t, Failure(checkPlaceholders(key, false)))
	assert.NoError(t, Failure(checkPlaceholders(key, true)))
}

func TestFailureNamesEachFailedCheckOnce(t *testing.T) {
	err := Failure([]status.Check{
		{ID: "ntp", Outcome: failed}, {ID: "hardware", Outcome: warning}, {ID: "dns", Outcome: failed}, {ID: "ntp", Outcome: failed},
	})
	assert.ErrorIs(t, err, ErrFailed)
	assert.EqualError(t, err, "the preflight failed; fix the failed checks, or skip them with Options.SkipChecks=ntp,dns")
}

// mirror is a registry that holds a release, and the only place where its site may pull from.
type mirror struct {
	server  *httptest.Server
	pushed  releasetest.Pushed
	options workflow.Options
	// lost is the digest of an image for which the registry answers with lostStatus.
	lost       atomic.Value
	lostStatus atomic.Int32
}

func newMirror(t *testing.T, release releasetest.Release) *mirror {
	m := &mirror{}
	registry := releasetest.NewRegistry(t.TempDir())
	m.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path.Base(r.URL.Path) == m.lost.Load() {
			w.WriteHeader(int(m.lostStatus.Load()))
			return
		}
		registry.ServeHTTP(w, r)
	}))
	t.Cleanup(m.server.Close)
	iso := filepath.Join(t.TempDir(), "base.iso")
	require.NoError(t, os.WriteFile(iso, []byte("never opened"), 0o600))
	release.ISOs = map[string]string{"x86_64": iso}
	release.Mirrored = true
	host := m.server.Listener.Addr().String()
	var err error
	m.pushed, err = release.Push(host)
	require.NoError(t, err)
	m.options = dhcpSite(t, "node", fmt.Sprintf(`imageDigestSources:
- {source: %s, mirrors: ["%[3]s/ocp/release"], sourcePolicy: NeverContactSource}
- {source: %[2]s, mirrors: ["%[3]s/ocp/components"], sourcePolicy: NeverContactSource}
`, releasetest.ReleaseSource, releasetest.ComponentSource, host))
	m.options.Release = releasetest.ReleaseSource + "@" + m.pushed.Digest
	m.options.SkipChecks = []string{"dns", "ntp", "bmc-login"}
	return m
}

func (m *mirror) assertChecks(t *testing.T, want ...string) []status.Check {
	t.Helper()
	checks, err := Run(t.Context(), m.options)
	require.NoError(t, err)
	assertWellFormed(t, checks)
	require.Len(t, checks, len(want))
	for i := range want {
		assertCheck(t, want[i], checks[i])
	}
	return checks
}

const allImages = "passed: all 5 images are present"

func TestReleaseImages(t *testing.T) {
	m := newMirror(t, releasetest.Release{Version: "4.20.2", IsUnsigned: true})
	assert.Equal(t, "release 4.20.2", m.assertChecks(t, allImages)[0].Subject)

	_, digest, _ := strings.Cut(m.pushed.Components["agent-installer-csr-approver"], "@")
	m.lost.Store(digest)
	m.lostStatus.Store(http.StatusNotFound)
	m.assertChecks(t, "failed: 1 of its 5 images are missing: agent-installer-csr-approver | mirror the whole release again")
	m.lostStatus.Store(http.StatusForbidden)
	assert.Contains(t, m.assertChecks(t, "failed: ")[0].Remedy, "pull secret")

	m.server.Close()
	assert.Equal(t, "the release", m.assertChecks(t, "not checked: cannot read")[0].Subject)
}

func TestReleaseSignatures(t *testing.T) {
	signed := newMirror(t, releasetest.Release{Version: "4.22.0"})
	checks := signed.assertChecks(t, allImages, "passed: every sigstore signature that the nodes require is present (6)")
	assert.Equal(t, "release-signatures", checks[1].ID)

	unsigned := newMirror(t, releasetest.Release{Version: "4.21.0", IsUnsigned: true})
	unsigned.assertChecks(t, allImages, "failed: the nodes refuse images without a sigstore signature, and 1 of 1 are missing (release)")
	unsigned.options.Getenv = func(name string) string {
		if name == workflow.ImagePolicyVariable {
			return "true"
		}
		return ""
	}
	unsigned.assertChecks(t, allImages)
}
