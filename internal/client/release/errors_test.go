package release_test

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
	"github.com/bareboot/bareboot/internal/testutil/testca"
	"github.com/bareboot/bareboot/internal/util/hint"
)

func resolve(t *testing.T, client *release.Client, pullSpec string) error {
	_, err := client.Resolve(t.Context(), release.Request{Name: pullSpec, Architecture: "x86_64"})
	return err
}

func TestRegistryFailuresHaveCauseAndHint(t *testing.T) {
	answering := func(status int, challenge string) string {
		return serveOn(t, "127.0.0.1", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("WWW-Authenticate", challenge)
			http.Error(w, "an echo of s3cret", status)
		})
	}
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.TLS = &tls.Config{Certificates: []tls.Certificate{testca.New().Server("127.0.0.1")}}
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	for _, test := range []struct{ host, auth, message, hint string }{
		{"127.0.0.1:1", "", "the connection is refused", "check that the registry is up"},
		{answering(404, ""), "", "no such image", "mirror the whole release"},
		{answering(500, ""), "", "answers HTTP 500", "try again later"},
		{answering(401, "Basic"), "", "requires credentials", "add an entry for 127.0.0.1"},
		{answering(401, "Basic"), "not base64", "requires credentials", "the base64 of user:password"},
		{answering(403, ""), credentials, "refuses the credentials", "check the pull secret's entry"},
		{answering(401, "Bearer realm=x"), "", "no valid token server", "external URL"},
		{answering(401, `Bearer realm="http://`+answering(200, "")+`"`), "", "sends no token", "the registry's log"},
	} {
		client := newClient(t)
		if test.auth != "" {
			client.Secret = pullsecret.Secret{test.host: {Auth: test.auth}}
		}
		err := resolve(t, client, test.host+"/ocp/release:1")
		assertSplit(t, err, test.message, test.hint)
		assert.NotContains(t, err.Error(), "s3cret")
		assert.Equal(t, test.host == "127.0.0.1:1", errors.As(err, &release.UnreachableError{}), "%v", err)
	}
	_, err := newClient(t).Download(t.Context(), untrusted.URL)
	assert.ErrorContains(t, err, "signed by an unknown authority")
}

func TestEveryMirrorIsListed(t *testing.T) {
	const source = "127.0.0.1:2/source"
	empty := serveOn(t, "127.0.0.1", releasetest.NewRegistry(t.TempDir()).ServeHTTP)
	causes := "cannot read " + source + ":1 from any mirror:\n  127.0.0.1:1/a: the connection is refused\n  " +
		empty + "/b: the registry has no such image (not found)\n  "
	for _, test := range []struct {
		isAllowed, isBlocked bool
		lastLine, lastHint   string
	}{
		{false, false, "The source was not tried", "to try the source, use Options.AllowSource"},
		{true, true, "The source was not tried: its policy is NeverContactSource", "mirror the whole release"},
		{true, false, source + ": the connection is refused", "mirror the whole release"},
	} {
		client := newClient(t)
		client.AllowSource = test.isAllowed
		client.Mirrors = mirror.Rules{{Source: source, Mirrors: []string{"127.0.0.1:1/a", empty + "/b"}, NeverContactSource: test.isBlocked}}
		err := resolve(t, client, source+":1")
		message, advice := hint.Split(err)
		assert.Equal(t, causes+test.lastLine, message)
		assert.Regexp(t, "^check that the registry is up.*"+test.lastHint+"$", advice)
		assert.NotErrorAs(t, err, &release.UnreachableError{}, "one mirror answered")
	}
}

func TestImagesThatAreNotTheRelease(t *testing.T) {
	host := serveOn(t, "127.0.0.1", releasetest.NewRegistry(t.TempDir()).ServeHTTP)
	references := func(version string) []releasetest.File {
		return []releasetest.File{{Path: "release-manifests/image-references", Text: `{"metadata": {"name": "` + version + `"}}`}}
	}
	for _, test := range []struct {
		architecture string
		layers       [][]releasetest.File
		want         string
	}{
		{"arm64", nil, "the release is for architecture arm64, and the hosts are amd64 (x86_64)"},
		{"amd64", [][]releasetest.File{references("4.13.0")}, "its version is 4.13.0"},
		{"amd64", [][]releasetest.File{references("4.13.0"), references("4.20.0")}, "no valid image for agent-installer-api-server"},
		{"amd64", [][]releasetest.File{references("4.20.0"), {{Path: ".wh.release-manifests"}}}, "no readable release-manifests/image-references"},
		{"amd64", [][]releasetest.File{references("4.20.0"), {{Path: "release-manifests/.wh..wh..opq"}}}, "no readable release-manifests"},
	} {
		image, err := releasetest.Image(test.architecture, v1.Config{}, test.layers...)
		require.NoError(t, err)
		reference, err := name.ParseReference(host + "/ocp/release:1")
		require.NoError(t, err)
		require.NoError(t, remote.Write(reference, image))
		assertSplit(t, resolve(t, newClient(t), reference.String()), test.want, "release")
	}
}

func TestBaseISOFailures(t *testing.T) {
	t.Parallel()
	client, resolved := mirrored(t, releasetest.Release{Version: "4.20.2", ListedSHA256: strings.Repeat("0", 64)})
	_, err := client.BaseISO(t.Context(), resolved)
	assertSplit(t, err, "checksum mismatch", "mirror the release again, or use Options.BaseISO")
	resolved.BaseISO.Path = "/coreos/other.iso"
	_, err = client.BaseISO(t.Context(), resolved)
	assertSplit(t, err, "has no /coreos/other.iso", "use Options.BaseISO")
	delete(resolved.Components, "machine-os-images")
	_, err = client.BaseISO(t.Context(), resolved)
	assertSplit(t, err, "has no image machine-os-images", "use Options.BaseISO")
}

func TestAuditTellsMissingFromUnreachable(t *testing.T) {
	t.Parallel()
	client, resolved := mirrored(t, releasetest.Release{Version: "4.20.2"})
	components := &client.Mirrors[2].Mirrors[0]
	*components += "-empty"
	found, err := client.Audit(t.Context(), resolved, nil)
	require.NoError(t, err)
	assert.Len(t, found.Missing, 5)
	*components = "127.0.0.1:1/components"
	_, err = client.Audit(t.Context(), resolved, nil)
	assert.ErrorAs(t, err, &release.UnreachableError{})
	assertSplit(t, err, "127.0.0.1:1/components: the connection is refused", "check that the registry is up")
}

func TestUnusableLocks(t *testing.T) {
	path := filepath.Join(t.TempDir(), release.LockFile)
	locked, err := release.ReadLock(path)
	require.NoError(t, err)
	assert.Nil(t, locked)
	for text, want := range map[string]string{
		"format: 2\nimage: {}": "which a newer bareboot wrote",
		"format: [":            "is damaged",
		"format: 1":            "version or base ISO is missing",
		"{format: 1, version: 4.20.2, baseISO: {path: a}, image: 'a.example/b:tag'}": "not a pull spec with a digest",
	} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := release.ReadLock(path)
		assertSplit(t, err, want, "use Options.Release")
	}
}

func TestCheckName(t *testing.T) {
	for _, valid := range []string{"4.20.2", "v4.20.2-multi", "4.15.0-0.okd-2024-03-10-010116", "docker://a.example/b:c", "[::1]:5000/b:c"} {
		assert.NoError(t, release.CheckName(valid))
	}
	for _, invalid := range []string{"4", "stable", "a.example/b", "a.example/b:c d", "release:4.20.2"} {
		assertSplit(t, release.CheckName(invalid), "is not a release", "4.20.2 or 4.20")
	}
}
