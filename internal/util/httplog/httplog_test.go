package httplog_test

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/util/httplog"
)

// fakeTransport fails with its error, or answers 418 with a secret header.
type fakeTransport struct{ err error }

func (f fakeTransport) RoundTrip(*http.Request) (*http.Response, error) {
	if f.err != nil {
		return nil, f.err
	}
	return &http.Response{StatusCode: http.StatusTeapot, Header: http.Header{"X-Auth-Token": {"s3cret"}}, Body: http.NoBody}, nil
}

// trace returns the one record that a request logs, without its time and duration.
func trace(t *testing.T, method, url string, failure error) map[string]any {
	var log bytes.Buffer
	logger := slog.New(slog.NewJSONHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	request := httptest.NewRequest(method, url, strings.NewReader("s3cret"))
	request.Header.Set("Authorization", "s3cret")
	_, err := httplog.Transport(fakeTransport{failure}, func() *slog.Logger { return logger }).RoundTrip(request) //nolint:bodyclose // it has no body
	require.Equal(t, failure, err)
	var record map[string]any
	require.NoError(t, json.Unmarshal(log.Bytes(), &record))
	require.Contains(t, record, "duration")
	delete(record, "duration")
	delete(record, "time")
	return record
}

func TestRecordHasStatusOrCause(t *testing.T) {
	assert.Equal(t, map[string]any{"level": "DEBUG", "msg": "HTTP request", "method": "POST", "url": "https://bmc/a", "status": 418.0},
		trace(t, http.MethodPost, "https://bmc/a", nil))
	assert.Equal(t, map[string]any{"level": "DEBUG", "msg": "HTTP request", "method": "GET", "url": "https://bmc/a", "cause": "the connection was cut short"},
		trace(t, http.MethodGet, "https://bmc/a", io.ErrUnexpectedEOF))
}

func TestURLsLoseTheirSecrets(t *testing.T) {
	for _, test := range []struct{ method, url, want string }{
		{"GET", "https://me:s3cret@cdn:8443/v2/blobs/sha256:ab?Signature=s3cret", "https://cdn:8443/v2/blobs/sha256:ab"},
		{"POST", "https://bmc/redfish/v1/SessionService/Sessions/", "https://bmc/redfish/v1/SessionService/Sessions/"},
		{"GET", "https://bmc/redfish/v1/SessionService/sessions/s3cret/x", "https://bmc/redfish/v1/SessionService/sessions/<masked>"},
		{"DELETE", "https://bmc/redfish/v1/Sessions/s3cret/", "https://bmc/redfish/v1/Sessions/<masked>"},
		{"DELETE", "https://bmc/logins/s3cret/", "https://bmc/logins/<masked>"},
		{"GET", "http://laptop/0123456789abcdef/rootfs.img", "http://laptop/<masked>/rootfs.img"},
		{"GET", "http://laptop/abcdefghijklmnopqrstuv2345/agent.iso", "http://laptop/<masked>/agent.iso"},
		{"GET", "https://api/apis/certificates.k8s.io/v1/certificatesigningrequests", "https://api/apis/certificates.k8s.io/v1/certificatesigningrequests"},
	} {
		assert.Equal(t, test.want, trace(t, test.method, test.url, nil)["url"])
	}
}

func TestNothingIsLoggedAboveDebug(t *testing.T) {
	var log bytes.Buffer
	for _, logger := range []*slog.Logger{nil, slog.New(slog.NewTextHandler(&log, nil))} {
		response, err := httplog.Transport(fakeTransport{}, func() *slog.Logger { return logger }).RoundTrip(httptest.NewRequest("GET", "/", nil))
		require.NoError(t, err)
		assert.Equal(t, http.StatusTeapot, response.StatusCode)
		response.Body.Close()
	}
	assert.Empty(t, log.String())
}
