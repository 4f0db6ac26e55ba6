package mediaserver

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log/slog"
	"mime"
	"mime/multipart"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/media"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/isotest"
	"github.com/bareboot/bareboot/internal/testutil/testca"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/iso"
)

// fixture is an asset directory and the media to serve from it.
type fixture struct {
	*testing.T
	Options
	set    media.Set
	client http.Client
}

func newFixture(t *testing.T, image isotest.Options) *fixture {
	basePath := filepath.Join(t.TempDir(), "base.iso")
	require.NoError(t, isotest.Write(basePath, image))
	base, err := iso.Open(basePath)
	require.NoError(t, err)
	t.Cleanup(func() { base.Close() })
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, ".bareboot"), 0o700))
	return &fixture{
		T:       t,
		Options: Options{Scope: assetdir.InstallScope(dir), BMC: "127.0.0.1", Logger: slog.New(slog.DiscardHandler)},
		set: media.Set{
			Base: base, BasePath: basePath, Name: "agent", Config: []byte("{}"),
			Initramfs: func(string) ([]iso.InitrdFile, error) { return nil, nil },
		},
		client: http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
	}
}

func (f *fixture) start() *Server {
	f.Helper()
	server, err := Start(f.Context(), f.set, f.Options)
	require.NoError(f, err)
	f.Cleanup(server.Close)
	return server
}

// startOnce returns the URL of a server that is closed again.
func (f *fixture) startOnce() *url.URL {
	server := f.start()
	server.Close()
	address, err := url.Parse(server.URL)
	require.NoError(f, err)
	return address
}

func (f *fixture) assertFails(wantMessage, wantHint string) {
	f.Helper()
	_, err := Start(f.Context(), f.set, f.Options)
	require.Error(f, err, wantMessage)
	message, advice := hint.Split(err)
	assert.Contains(f, message, wantMessage)
	assert.Contains(f, advice, wantHint)
}

func (f *fixture) request(method, address, byteRange string) (status int, header http.Header, body string) {
	f.Helper()
	request, err := http.NewRequest(method, address, nil)
	require.NoError(f, err)
	request.Header.Set("Range", byteRange)
	response, err := f.client.Do(request)
	require.NoError(f, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(f, err)
	return response.StatusCode, response.Header, string(data)
}

func (f *fixture) status(address string) int {
	status, _, _ := f.request(http.MethodHead, address, "")
	return status
}

func TestRanges(t *testing.T) {
	f := newFixture(t, isotest.Options{RootfsSize: 5 << 20})
	server := f.start()
	assert.Regexp(t, `^http://127.0.0.1:\d+/[a-z2-7]{26}/agent.iso$`, server.URL)
	full, err := media.Whole(f.set.Full())
	require.NoError(t, err)
	want, err := io.ReadAll(full)
	require.NoError(t, err)

	status, header, body := f.request(http.MethodGet, server.URL, "")
	assert.Equal(t, http.StatusOK, status)
	assert.Equal(t, `"`+f.set.Sum()+`"`, header.Get("ETag"))
	assert.True(t, string(want) == body)

	status, _, body = f.request(http.MethodGet, server.URL, "bytes=32769-32773")
	assert.Equal(t, []any{http.StatusPartialContent, "CD001"}, []any{status, body})
	// The count follows the write, so it may lag the reply.
	assert.Eventually(t, func() bool { return server.Reads(netip.MustParseAddr("127.0.0.1")).Bytes == int64(len(want)+5) }, time.Minute, time.Millisecond)
	assert.Zero(t, server.Reads(netip.MustParseAddr("127.0.0.2")))

	_, header, body = f.request(http.MethodGet, server.URL, "bytes=32769-32770,32772-32773")
	_, parameters, err := mime.ParseMediaType(header.Get("Content-Type"))
	require.NoError(t, err)
	parts := multipart.NewReader(strings.NewReader(body), parameters["boundary"])
	for _, want := range []string{"CD", "01"} {
		part, err := parts.NextPart()
		require.NoError(t, err)
		content, _ := io.ReadAll(part)
		assert.Equal(t, want, string(content))
	}
}

func TestOnlyTheTokenLeadsToTheMedia(t *testing.T) {
	f := newFixture(t, isotest.Options{})
	server := f.start()
	directory := strings.TrimSuffix(server.URL, "agent.iso")
	require.Equal(t, []string{directory + "agent-minimal.iso", directory + "agent.ipxe"}, server.Others)
	_, _, script := f.request(http.MethodGet, server.Others[1], "")
	rootfs := regexp.MustCompile(`rootfs_url=(\S+)`).FindStringSubmatch(script)[1]
	assert.NotContains(t, rootfs, path.Base(directory))

	for _, address := range []string{rootfs, server.Others[0], directory + "agent-initrd.img"} {
		assert.Equal(t, http.StatusOK, f.status(address), address)
	}
	public := strings.TrimSuffix(rootfs, "agent-rootfs.img")
	for _, address := range []string{directory, public + "agent.iso", public + "agent-initrd.img", directory + "agent-generic.ins"} {
		assert.Equal(t, http.StatusNotFound, f.status(address), address)
	}
	status, _, _ := f.request(http.MethodPut, server.URL, "")
	assert.Equal(t, http.StatusMethodNotAllowed, status)
}

func TestMinimal(t *testing.T) {
	f := newFixture(t, isotest.Options{})
	f.Minimal = true
	server := f.start()
	assert.Equal(t, []string{"agent-minimal.iso", "agent.iso"}, []string{path.Base(server.URL), path.Base(server.Others[0])})

	f = newFixture(t, isotest.Options{NoMinimal: true})
	f.Minimal = true
	f.assertFails("cannot make a minimal ISO", "boot the full one")
	f.Minimal = false
	assert.Len(t, f.start().Others, 1)
}

func TestAllow(t *testing.T) {
	for allowed, want := range map[string]int{"127.0.0.1": 200, "127.0.0.0/8": 200, "127.0.0.2": 404, "192.0.2.0/24": 404} {
		f := newFixture(t, isotest.Options{})
		f.Allow = []string{"2001:db8::/32", allowed}
		assert.Equal(t, want, f.status(f.start().URL), allowed)
	}
}

func TestInvalidOptions(t *testing.T) {
	f := newFixture(t, isotest.Options{})
	valid := f.Options
	for _, test := range []struct {
		change        func()
		message, hint string
	}{
		{func() { f.Allow = []string{"rack-1"} }, `invalid IP address or network "rack-1"`, "192.0.2.0/24"},
		{func() { f.CertFile = "missing.pem" }, "cannot use the certificate", "BootOptions.CertFile and BootOptions.KeyFile"},
		{func() { f.Listen = "127.0.0.1:99999" }, "invalid port", "use BootOptions.Listen"},
		{func() { f.BMC = "" }, "no route to the BMCs or the hosts", "use BootOptions.Listen"},
	} {
		f.Options = valid
		test.change()
		f.assertFails(test.message, test.hint)
	}
}

func TestADirectoryHasOneServer(t *testing.T) {
	f := newFixture(t, isotest.Options{})
	f.start()
	_, err := Start(t.Context(), f.set, f.Options)
	assert.ErrorIs(t, err, ErrServed)
}

func TestTheURLIsKeptWhileHostsReadIt(t *testing.T) {
	f := newFixture(t, isotest.Options{})
	first := f.startOnce()
	assert.Equal(t, first, f.startOnce())
	setRecords := func(records map[string]assetdir.Record) {
		require.NoError(t, f.Update(t.Context(), func(state *assetdir.State) error {
			f.Rollout(state).Records = records
			return nil
		}))
	}
	setRecords(map[string]assetdir.Record{"52:54:00:00:00:01": {URL: first.String(), State: assetdir.Booting}})

	f.Minimal = true
	f.assertFails("hosts still read the image at "+first.String(), "use the same BootOptions.Listen")
	f.Minimal = false
	occupant, err := net.Listen("tcp", first.Host)
	require.NoError(t, err)
	defer occupant.Close()
	f.assertFails("it cannot be served there", "free that address")

	setRecords(nil)
	moved := f.startOnce()
	assert.NotEqual(t, first.Host, moved.Host)
	assert.Equal(t, first.Path, moved.Path)
}

func TestHTTPS(t *testing.T) {
	f := newFixture(t, isotest.Options{})
	trust := func(certificate string) {
		roots := x509.NewCertPool()
		require.True(t, roots.AppendCertsFromPEM([]byte(certificate)))
		f.client.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	f.HTTPS = true
	assert.Equal(t, "https", f.startOnce().Scheme)
	state, err := f.Read()
	require.NoError(t, err)
	trust(f.Rollout(&state).Serving.Certificate.Certificate)
	server := f.start()
	assert.Equal(t, http.StatusOK, f.status(server.URL), "the self-signed certificate is kept")
	server.Close()

	ca := testca.New()
	certificate, key := testca.Encode(ca.Server("127.0.0.1"))
	f.CertFile = filepath.Join(t.TempDir(), "both.pem")
	f.KeyFile = f.CertFile
	require.NoError(t, os.WriteFile(f.CertFile, append(certificate, key...), 0o600))
	trust(ca.PEM())
	assert.Equal(t, http.StatusOK, f.status(f.start().URL))
}

func TestAnOverwrittenBaseIsNotServed(t *testing.T) {
	f := newFixture(t, isotest.Options{})
	server := f.start()
	require.NoError(t, os.WriteFile(f.set.BasePath, []byte("other"), 0o600))
	assert.Equal(t, http.StatusServiceUnavailable, f.status(server.URL))
}

func TestSplitListen(t *testing.T) {
	for address, want := range map[string][2]string{
		"": {"", ""}, "80": {"", "80"}, ":80": {"", "80"}, "a": {"a", ""}, "a:80": {"a", "80"},
		"::1": {"::1", ""}, "[::1]": {"::1", ""}, "[::1]:80": {"::1", "80"},
	} {
		host, port := splitListen(address)
		assert.Equal(t, want, [2]string{host, port}, address)
	}
}

func TestAURLNeverHasTheUnspecifiedAddress(t *testing.T) {
	for bound, want := range map[string]string{"[::ffff:192.0.2.1]:80": "192.0.2.1:80", "[::]:80": "127.0.0.1:80"} {
		assert.Equal(t, want, addressFor(netip.MustParseAddrPort(bound), "127.0.0.1").String())
		assert.Equal(t, want, addressFor(netip.MustParseAddrPort(bound)).String())
	}
}

func TestTrafficIsLoggedAtTheFirstMiBAndThenRarely(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		var reads traffic
		client := reads.of(netip.MustParseAddr("192.0.2.1"))
		client.add(100)
		time.AfterFunc(1500*time.Millisecond, func() { client.add(1 << 20) })
		time.AfterFunc(5500*time.Millisecond, func() { client.add(1 << 19) })
		time.AfterFunc(40500*time.Millisecond, func() { client.add(1 << 30) })
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		reads.log(ctx, slog.New(slog.NewTextHandler(&log, nil)))
		assert.Equal(t, []string{"192.0.2.1 has read 1.0 MiB of the image", "192.0.2.1 has read 1.0 GiB of the image"},
			regexp.MustCompile(`192[^"]+`).FindAllString(log.String(), -1))
	})
}

func TestCloseFreesThePortAtOnce(t *testing.T) {
	// With one thread, Close comes before the goroutine that serves has started.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	listener, err := net.Listen("tcp", newFixture(t, isotest.Options{}).startOnce().Host)
	require.NoError(t, err)
	listener.Close()
}
