package assisted_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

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
	client := assisted.NewClient(netip.IPv6Loopback(), v, "", identity.Tokens{})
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
	const said = "cannot reach http://me:s3cret@proxy:3128"
	client := clientOf(t, "4.20.0", func(w http.ResponseWriter, r *http.Request) {
		record := map[string]any{"id": "id", "message": said, "status_info": said, "validations_info": `{"a": [{"status": "failure", "message": "` + said + `"}]}`}
		var reply any = []any{record}
		if strings.HasSuffix(r.URL.Path, "/clusters/id") {
			reply = map[string]any{"status_info": said, "hosts": reply}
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
