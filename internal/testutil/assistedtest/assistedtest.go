// Package assistedtest replays recorded replies of the real assisted service.
package assistedtest

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

// Service serves one stage of the recordings at a time.
type Service struct {
	*http.Server
	recordings string

	mutex        sync.Mutex
	stage, token string
	edit         [2]string
}

// Address returns a loopback address of its own, since the service's port is fixed.
func Address() string {
	return fmt.Sprintf("127.%d.%d.%d", 100+rand.N(100), rand.N(256), 20+rand.N(200))
}

// Start serves on port 8090 of an address, to the holder of a token, until the test ends.
func Start(tb testing.TB, address, token, stage string) *Service {
	s := &Service{recordings: testenv.SharedData(tb, "assisted-service-recordings"), stage: stage, token: token}
	s.Server = serveAt(tb, address, s.reply)
	return s
}

// Show changes the stage.
func (s *Service) Show(stage string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.stage = stage
}

// Replace edits every reply from now on.
func (s *Service) Replace(old, replacement string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.edit = [2]string{old, replacement}
}

func (s *Service) reply(w http.ResponseWriter, r *http.Request) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if r.Header.Get("Watcher-Authorization") != s.token {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	name := path.Base(r.URL.Path)
	if strings.Contains(r.URL.Path, "/clusters/") {
		name = "cluster"
	}
	body, err := os.ReadFile(filepath.Join(s.recordings, s.stage, name+".json"))
	if err != nil {
		// Not every stage recorded the lists.
		body = []byte(map[string]string{"clusters": `[{"id":"unrecorded"}]`, "infra-envs": `[{"id":"unrecorded"}]`, "events": "[]"}[name])
	}
	_, _ = io.WriteString(w, strings.ReplaceAll(string(body), s.edit[0], s.edit[1]))
}
