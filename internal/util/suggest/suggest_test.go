package suggest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bareboot/bareboot/internal/util/suggest"
)

func TestRemedy(t *testing.T) {
	choices := []string{"master", "worker", "hostname"}
	for word, want := range map[string]string{
		"WORKER": `did you mean "worker"?`, "mastr": `did you mean "master"?`, "hostnmae": `did you mean "hostname"?`,
		"x": "use one of: master, worker, hostname", "worker-of-the-first-rack": "use one of: master, worker, hostname",
	} {
		assert.Equal(t, want, suggest.Remedy(word, choices), word)
	}
}
