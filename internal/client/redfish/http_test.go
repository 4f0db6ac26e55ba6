package redfish_test

import (
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
)

func connect(t *testing.T, e redfish.Endpoint) {
	t.Helper()
	require.NoError(t, redfish.With(t.Context(), e, func(*redfish.Client) error { return nil }))
}

func TestHeadersOnTheWire(t *testing.T) {
	const login = "POST Accept Connection Content-Length Content-Type User-Agent"
	const root = "GET Accept Connection User-Agent"
	const byToken, byPassword = " Accept Connection Odata-Version User-Agent X-Auth-Token", " Accept Authorization Connection Odata-Version User-Agent"
	for hasSessions, want := range map[bool][]string{
		true:  {root, login, "GET" + byToken, "DELETE" + byToken},
		false: {root, login, "GET" + byPassword},
	} {
		var mutex sync.Mutex
		var requests []string
		connect(t, serve(t, with(plain(bmctest.Quirks{NoSessions: !hasSessions}), func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
			mutex.Lock()
			defer mutex.Unlock()
			assert.True(t, r.Close, "a BMC has few connections")
			assert.Equal(t, "application/json", r.Header.Get("Accept"))
			requests = append(requests, r.Method+" "+strings.Join(slices.Sorted(maps.Keys(r.Header)), " "))
			next(w, r)
		})))
		assert.Equal(t, want, slices.Compact(requests))
	}
}

// serve fails the test if a session stays open.
func TestSessionIsEndedWhereverTheBMCNamesIt(t *testing.T) {
	for _, location := range []func(string) string{
		func(string) string { return "" }, // only the body has it
		func(at string) string { return "https://bmc.invalid" + at },
	} {
		connect(t, serve(t, with(plain(bmctest.Quirks{}), func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
			reply := httptest.NewRecorder()
			next(reply, r)
			maps.Copy(w.Header(), reply.Header())
			w.Header().Set("Location", location(reply.Header().Get("Location")))
			w.WriteHeader(reply.Code)
			_, _ = io.Copy(w, reply.Body)
		})))
	}
}

func TestRedirectsWithinTheBMCKeepMethodAndBody(t *testing.T) {
	b := with(plain(bmctest.Quirks{}), func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if !strings.HasSuffix(r.URL.Path, "/") {
			http.Redirect(w, r, r.URL.Path+"/", http.StatusPermanentRedirect)
			return
		}
		next(w, r)
	})
	require.NoError(t, boot(t.Context(), serve(t, b)))
	assert.Equal(t, []string{image}, b.State().Boots)
}

func TestLogHasRequestsAndWarningsButNoSecrets(t *testing.T) {
	secrets := make(chan []string, 1)
	server := httptest.NewServer(with(plain(bmctest.Quirks{}), func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if r.Method != http.MethodDelete {
			next(w, r)
			return
		}
		secrets <- []string{bmctest.Password, r.Header.Get("X-Auth-Token"), path.Base(r.URL.Path)}
		w.WriteHeader(http.StatusForbidden)
	}))
	defer server.Close()
	var log strings.Builder
	e := redfish.Endpoint{Username: bmctest.Username, Password: bmctest.Password}
	e.Address.Origin = server.URL
	e.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	connect(t, e)
	assert.Contains(t, log.String(), "method=POST url="+server.URL+"/redfish/v1/SessionService/Sessions status=201")
	assert.Contains(t, log.String(), `level=WARN msg="A session may be left open on `+server.URL)
	for _, secret := range <-secrets {
		assert.NotContains(t, log.String(), secret)
	}
}
