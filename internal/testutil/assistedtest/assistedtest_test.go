package assistedtest

import (
	"io"
	"net/http"
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func get(t *testing.T, address, path, token string) (int, string) {
	request, err := http.NewRequest(http.MethodGet, "http://"+address+":8090/api/assisted-install/v2"+path, nil)
	require.NoError(t, err)
	request.Header.Set("Watcher-Authorization", token)
	response, err := new(http.Transport).RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(body)
}

func TestAScriptedServiceIsUnavailableUntilShow(t *testing.T) {
	address := Address()
	service := StartScripted(t, address)
	code, _ := get(t, address, "/clusters", "any")
	assert.Equal(t, http.StatusServiceUnavailable, code)
	service.ShowCluster(Cluster{})
	_, body := get(t, address, "/clusters", "any")
	assert.Equal(t, "[]", body)
	service.Show("first", "ready")
	service.Replace("ready", "edited")
	_, body = get(t, address, "/clusters", "any")
	assert.Contains(t, body, `"status":"edited"`)
}

func TestAClusterIsShownInTheServicesFormat(t *testing.T) {
	address := Address()
	StartCluster(t, address, "token", Cluster{
		ID: "c", Status: "ready", Percent: 3, PreparationFailure: "slow", Events: []string{"registered"},
		Hosts: []Host{{Name: "a", MAC: "m", Address: "192.0.2.1/24", Status: "known", Failing: map[string]string{"ntp-synced": "no NTP"}}},
	})
	code, _ := get(t, address, "/clusters/c", "other")
	assert.Equal(t, http.StatusUnauthorized, code)
	_, body := get(t, address, "/clusters/c", "token")
	assert.JSONEq(t, `{
		"kind": "Cluster", "id": "c", "status": "ready", "status_info": "", "progress": {"total_percentage": 3},
		"validations_info": "{\"network\":[]}", "last-installation-preparation": {"status": "failed", "reason": "slow"},
		"hosts": [{
			"registered_at": "2026-01-01T12:00:00Z", "checked_in_at": "2026-01-01T12:00:00Z", "domain_name_resolutions": "{\"resolutions\":[]}",
			"id": "m", "requested_hostname": "a", "role": "", "bootstrap": false, "status": "known", "status_info": "",
			"inventory": "{\"disks\":[],\"hostname\":\"a\",\"interfaces\":[{\"ipv4_addresses\":[\"192.0.2.1/24\"],\"mac_address\":\"m\"}],\"system_vendor\":{\"serial_number\":\"\"}}",
			"validations_info": "{\"network\":[{\"id\":\"ntp-synced\",\"message\":\"no NTP\",\"status\":\"failure\"}]}",
			"progress": {"current_stage": "", "progress_info": "", "installation_percentage": 0}
		}]
	}`, body)
	_, body = get(t, address, "/events?cluster_id=c", "token")
	assert.JSONEq(t, `[{"event_time": "2026-01-01T00:00:00Z", "severity": "info", "message": "registered"}]`, body)
}

func TestRecordingsAreReplayedByStage(t *testing.T) {
	address, recordings := Address(), t.TempDir()
	require.NoError(t, os.CopyFS(recordings, fstest.MapFS{"second/cluster.json": {Data: []byte(`{"id":"c"}`)}}))
	startRecorded(t, recordings, address, "token", "first").Show("second")
	for path, want := range map[string]string{"/clusters/c": `{"id":"c"}`, "/clusters": `[{"id":"unrecorded"}]`, "/events": "[]"} {
		_, body := get(t, address, path, "token")
		assert.Equal(t, want, body, path)
	}
}
