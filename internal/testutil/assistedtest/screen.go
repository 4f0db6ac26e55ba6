package assistedtest

import (
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Screen serves a host's status lines, as bareboot-status does.
type Screen struct {
	*http.Server

	mutex  sync.Mutex
	topics map[string]string
}

// StartScreen serves on port 8091 of an address, to the holder of a token, until the test ends.
func StartScreen(tb testing.TB, address, token string) *Screen {
	listener, err := net.Listen("tcp", address+":8091")
	if err != nil {
		tb.Skipf("this system has only one loopback address: %v", err)
	}
	s := &Screen{topics: map[string]string{}}
	s.Server = &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		for _, topic := range slices.Sorted(maps.Keys(s.topics)) {
			for line := range strings.Lines(s.topics[topic]) {
				fmt.Fprintf(w, "%s\t%s\n", topic, strings.TrimSuffix(line, "\n"))
			}
		}
	})}
	go func() { _ = s.Serve(listener) }()
	tb.Cleanup(func() { s.Close() })
	return s
}

// Report sets a topic's text. An empty one withdraws it.
func (s *Screen) Report(topic, text string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.topics[topic] = text
}
