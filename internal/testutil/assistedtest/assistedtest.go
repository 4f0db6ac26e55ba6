// Package assistedtest is a fake assisted service. It serves a cluster that a test describes, or replays recorded
// replies of the real service where the outside data exists.
package assistedtest

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"
)

// Address returns a random loopback address, because the service's port is fixed.
func Address() string {
	return fmt.Sprintf("127.%d.%d.%d", 100+rand.N(100), rand.N(256), 20+rand.N(200))
}

// server is what both kinds of fake share.
type server struct {
	*http.Server

	mutex            sync.Mutex
	token            string
	old, replacement string
}

// start serves until the test ends. It calls reply with the mutex held, and with "clusters", "cluster", "infra-envs",
// "events" or "all-events". An empty token lets everyone read.
func (s *server) start(tb testing.TB, address, token string, reply func(resource string) (code int, body string)) {
	listener, err := net.Listen("tcp", address+":8090")
	if err != nil {
		tb.Skipf("this system has only one loopback address: %v", err)
	}
	s.token = token
	s.Server = &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if s.token != "" && r.Header.Get("Watcher-Authorization") != s.token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		resource := path.Base(r.URL.Path)
		if strings.Contains(r.URL.Path, "/clusters/") {
			resource = "cluster"
		}
		if resource == "events" && !strings.Contains(r.URL.RawQuery, "_id=") {
			resource = "all-events"
		}
		code, body := reply(resource)
		w.WriteHeader(code)
		_, _ = io.WriteString(w, strings.ReplaceAll(body, s.old, s.replacement))
	})}
	go func() { _ = s.Serve(listener) }()
	tb.Cleanup(func() { s.Close() })
}

// Replace edits every reply from now on, in place of any earlier edit.
func (s *server) Replace(old, replacement string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.old, s.replacement = old, replacement
}
