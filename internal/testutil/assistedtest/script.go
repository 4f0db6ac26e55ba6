package assistedtest

import (
	"encoding/json"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
)

// Host is a host as a scripted service shows it.
type Host struct {
	Name, MAC, Role, Status, Stage, Progress string
	IsRendezvous                             bool
}

// Scripted is a service whose replies a test sets. It takes any token.
type Scripted struct {
	*http.Server
	mutex   sync.Mutex
	code    int
	cluster map[string]any
}

// StartScripted serves on port 8090 of an address, until the test ends. It answers 503 until Show.
func StartScripted(tb testing.TB, address string) *Scripted {
	s := &Scripted{code: http.StatusServiceUnavailable}
	s.Server = serveAt(tb, address, s.reply)
	return s
}

func serveAt(tb testing.TB, address string, handler http.HandlerFunc) *http.Server {
	listener, err := net.Listen("tcp", address+":8090")
	if err != nil {
		tb.Skipf("this system has only one loopback address: %v", err)
	}
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	tb.Cleanup(func() { server.Close() })
	return server
}

// Show sets the cluster.
func (s *Scripted) Show(id, status string, hosts ...Host) {
	type object = map[string]any
	shown := []object{}
	for _, host := range hosts {
		inventory, _ := json.Marshal(object{"hostname": host.Name, "interfaces": []object{{"mac_address": host.MAC}}})
		shown = append(shown, object{
			"id": host.MAC, "requested_hostname": host.Name, "role": host.Role, "status": host.Status, "bootstrap": host.IsRendezvous,
			"inventory": string(inventory), "progress": object{"current_stage": host.Stage, "progress_info": host.Progress},
		})
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.code, s.cluster = http.StatusOK, object{"id": id, "status": status, "hosts": shown}
}

func (s *Scripted) reply(w http.ResponseWriter, r *http.Request) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var body any = []any{}
	switch {
	case strings.Contains(r.URL.Path, "/clusters/"):
		body = s.cluster
	case strings.HasSuffix(r.URL.Path, "/clusters"):
		body = []any{s.cluster}
	}
	w.WriteHeader(s.code)
	_ = json.NewEncoder(w).Encode(body)
}
