package assistedtest

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

// Service replays one stage of the recordings at a time.
type Service struct {
	server
	recordings, stage string
}

// Start serves on port 8090 of an address, to the holder of a token, until the test ends.
// Without the outside data, it skips the test.
func Start(tb testing.TB, address, token, stage string) *Service {
	return startRecorded(tb, testenv.SharedData(tb, "assisted-service-recordings"), address, token, stage)
}

func startRecorded(tb testing.TB, recordings, address, token, stage string) *Service {
	s := &Service{recordings: recordings, stage: stage}
	s.start(tb, address, token, s.reply)
	return s
}

// Show changes the stage.
func (s *Service) Show(stage string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.stage = stage
}

func (s *Service) reply(resource string) (int, string) {
	body, err := os.ReadFile(filepath.Join(s.recordings, s.stage, resource+".json"))
	if err == nil {
		return http.StatusOK, string(body)
	}
	// Not every stage recorded the lists.
	switch resource {
	case "clusters", "infra-envs":
		return http.StatusOK, `[{"id":"unrecorded"}]`
	case "events", "all-events":
		return http.StatusOK, "[]"
	}
	return http.StatusOK, ""
}
