package assisted_test

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/pkg/version"
)

func clientOf(t *testing.T, release string, service http.HandlerFunc) *assisted.Client {
	server := httptest.NewServer(service)
	t.Cleanup(server.Close)
	v, err := version.Parse(release)
	require.NoError(t, err)
	client := assisted.NewClient(netip.IPv6Loopback(), v, "our-env", identity.Tokens{User: "user-token", Watcher: "watcher-token"})
	client.Address = server.Listener.Addr().String()
	return client
}

func TestEventsEndWhateverTheServiceDoesWithTheOffset(t *testing.T) {
	for name, c := range map[string]struct {
		message          func(offset string, i int) string
		requests, events int
	}{
		"it ignores it": {func(_ string, i int) string { return strconv.Itoa(i) }, 2, 5000},
		"it never ends": {func(offset string, _ int) string { return offset }, 40, 200000},
	} {
		var requests atomic.Int32
		client := clientOf(t, "4.20.0", func(w http.ResponseWriter, r *http.Request) {
			page := []map[string]string{}
			if strings.HasSuffix(r.URL.Path, "/events") && requests.Add(1) < 100 {
				for i := range 5000 {
					page = append(page, map[string]string{"message": c.message(r.URL.Query().Get("offset"), i)})
				}
			}
			_ = json.NewEncoder(w).Encode(page)
		})
		events, err := client.NewEvents(t.Context(), "id")
		require.NoError(t, err)
		assert.Equal(t, []int{c.requests, c.events}, []int{int(requests.Load()), len(events)}, name)
	}
}

func TestTheServicesMessagesLoseAProxysPassword(t *testing.T) {
	const message = "cannot reach http://me:s3cret@proxy:3128"
	client := clientOf(t, "4.20.0", func(w http.ResponseWriter, r *http.Request) {
		record := map[string]any{"id": "id", "message": message, "status_info": message}
		record["validations_info"] = `{"a": [{"status": "failure", "message": "` + message + `"}]}`
		var reply any = []any{record}
		if strings.HasSuffix(r.URL.Path, "/clusters/id") {
			reply = map[string]any{"status_info": message, "hosts": reply}
		}
		_ = json.NewEncoder(w).Encode(reply)
	})
	cluster, err := client.Cluster(t.Context())
	require.NoError(t, err)
	events, err := client.NewEvents(t.Context(), "id")
	require.NoError(t, err)
	for _, text := range []string{cluster.StatusInfo, cluster.Hosts[0].StatusInfo, cluster.Hosts[0].Validations.Failing()[0].Message, events[0].Message} {
		assert.Equal(t, "cannot reach http://me:<masked>@proxy:3128", text)
	}
}

func TestARefusalIsBlamedOnTokensOnlyWhereTheyCannotWork(t *testing.T) {
	for release, want := range map[string]error{"4.17.9": assisted.ErrOldTokens, "4.18.1": assisted.ErrForeign} {
		_, err := clientOf(t, release, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }).Cluster(t.Context())
		assert.ErrorIs(t, err, want)
	}
}

// replying answers each path below the API's root with its text, and any other with 404.
func replying(replies map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		reply, ok := replies[strings.TrimPrefix(r.URL.Path, "/api/assisted-install/v2")]
		if !ok {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, reply)
	}
}

func TestEachReleaseGetsItsWeakestToken(t *testing.T) {
	for release, want := range map[string][2]string{"4.16.0": {"", ""}, "4.17.0": {"user-token", ""}, "4.20.0": {"", "watcher-token"}} {
		client := clientOf(t, release, func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, want, [2]string{r.Header.Get("Authorization"), r.Header.Get("Watcher-Authorization")}, release)
			_, _ = io.WriteString(w, "[]")
		})
		var log strings.Builder
		client.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
		cluster, err := client.Cluster(t.Context())
		require.NoError(t, err)
		assert.Nil(t, cluster)
		assert.Contains(t, log.String(), "/v2/clusters status=200")
		assert.NotContains(t, log.String(), "token")
	}
}

func TestAServiceWithoutAuthIsRecognizedByItsInfraEnv(t *testing.T) {
	for id, want := range map[string]error{"our-env": nil, "other-env": assisted.ErrForeign} {
		_, err := clientOf(t, "4.16.0", replying(map[string]string{"/infra-envs": `[{"id": "` + id + `"}]`, "/clusters": "[]"})).Cluster(t.Context())
		assert.Equal(t, want, err)
	}
}

func TestFailedReads(t *testing.T) {
	for want, service := range map[string]http.HandlerFunc{
		"it answers HTTP 404":    replying(nil),
		"not the service's JSON": replying(map[string]string{"/clusters": "<html>"}),
		// The token must not follow a redirect.
		"it answers HTTP 302": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/elsewhere", http.StatusFound) },
	} {
		_, err := clientOf(t, "4.20.0", service).Cluster(t.Context())
		assert.ErrorContains(t, err, want)
	}
}

func TestEachEventIsReturnedOnce(t *testing.T) {
	const a, aInOtherZone = `{"message": "a", "event_time": "2026-01-01T12:00:00Z"}`, `{"message": "a", "event_time": "2026-01-01T13:00:00+01:00"}`
	var listed atomic.Value
	client := clientOf(t, "4.20.0", func(w http.ResponseWriter, r *http.Request) {
		events := listed.Load().(string)
		if r.URL.Query().Get("infra_env_id") == "env" {
			events = `[{"message": "of the infra-env"}]`
		}
		replying(map[string]string{"/events": events, "/infra-envs": `[{"id": "env"}]`})(w, r)
	})
	noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	for _, poll := range []struct {
		listed string
		want   []assisted.Event
	}{
		{"[" + a + "]", []assisted.Event{{Time: noon, Message: "a"}, {Message: "of the infra-env"}}},
		{`[{"message": "b"},` + aInOtherZone + "]", []assisted.Event{{Message: "b"}}},
		{"[" + a + "," + a + "]", []assisted.Event{{Time: noon, Message: "a"}}},
	} {
		listed.Store(poll.listed)
		events, err := client.NewEvents(t.Context(), "id")
		require.NoError(t, err)
		assert.Equal(t, poll.want, events)
	}
}

func TestHasMAC(t *testing.T) {
	host := assisted.Host{InventoryJSON: `{"hostname": "52:54:00:00:00:0b", "interfaces": [{"mac_address": "52:54:00:00:00:0A"}]}`}
	assert.True(t, host.HasMAC("52:54:00:00:00:0a"))
	assert.False(t, host.HasMAC("52:54:00:00:00:0b"), "only an interface counts")
	assert.False(t, assisted.Host{}.HasMAC("52:54:00:00:00:0a"))
}

func TestFailingValidations(t *testing.T) {
	validations := assisted.Validations(`{
		"network": [{"id": "ntp", "status": "failure"}, {"id": "dns", "status": "pending"}],
		"hardware": [{"id": "cpu", "status": "success"}, {"id": "disk", "status": "error"}]}`)
	assert.Equal(t, []assisted.Validation{{ID: "disk", Status: "error"}, {ID: "ntp", Status: "failure"}}, validations.Failing())
}
