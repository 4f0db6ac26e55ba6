package kubetest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type reply struct {
	code int
	body string
}

// newRecorded returns a Real whose server gives the replies in turn, and then empty objects. It also returns the requests.
func newRecorded(t *testing.T, replies ...reply) (*Real, *[]*http.Request) {
	var requests []*http.Request
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next := reply{http.StatusOK, "{}"}
		if len(requests) < len(replies) {
			next = replies[len(requests)]
		}
		requests = append(requests, r)
		w.WriteHeader(next.code)
		_, _ = io.WriteString(w, next.body)
	}))
	t.Cleanup(server.Close)
	return &Real{URL: server.URL, client: server.Client()}, &requests
}

func TestRealCreatesWhatAnObjectNeedsFirst(t *testing.T) {
	api, requests := newRecorded(t)
	require.NoError(t, api.Apply(New("route.openshift.io/v1", "Route", "ns/console", Object{}), Node("w0", "worker", "192.0.2.1")))
	var calls []string
	for _, request := range *requests {
		calls = append(calls, fmt.Sprint(request.Method, " ", request.URL.Path))
		assert.Equal(t, "Strict", request.URL.Query().Get("fieldValidation"))
	}
	assert.Equal(t, []string{
		"PATCH /api/v1/namespaces/ns",
		"PATCH /apis/apiextensions.k8s.io/v1/customresourcedefinitions/routes.route.openshift.io",
		"PATCH /apis/route.openshift.io/v1/namespaces/ns/routes/console",
		"PATCH /api/v1/nodes/w0",
		"PATCH /api/v1/nodes/w0/status",
	}, calls)
}

func TestRealCheckRetriesOnlyAKindThatIsNotServedYet(t *testing.T) {
	api, requests := newRecorded(t, reply{http.StatusNotFound, "404 page not found"}, reply{http.StatusNotFound, `{"message": "no namespace"}`})
	assert.ErrorContains(t, api.Check(Bootstrapped()), "no namespace")
	assert.Len(t, *requests, 2)
}

func TestRealSubmitsAsTheRequester(t *testing.T) {
	api, requests := newRecorded(t, reply{http.StatusCreated, "{}"}, reply{http.StatusOK, `{"items": [
		{"metadata": {"name": "a"}, "status": {"conditions": [{"type": "Denied", "status": "True"}]}},
		{"metadata": {"name": "b"}, "status": {"conditions": [{"type": "Approved", "status": "True"}]}}]}`})
	require.NoError(t, api.Submit("a", ServingCSR("w0", "192.0.2.1")))
	assert.Equal(t, "system:node:w0", (*requests)[0].Header.Get("Impersonate-User"))
	approved, err := api.Approved()
	require.NoError(t, err)
	assert.Equal(t, []string{"b"}, approved)
}
