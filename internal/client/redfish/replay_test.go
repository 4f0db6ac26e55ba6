package redfish_test

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/format/bmcrecord"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
)

var update = flag.Bool("update", false, "rewrite the summaries of testdata/recordings")

// summary is what the client makes of a BMC.
type summary struct {
	Facts        redfish.Facts
	Architecture string
	Threads      int
	TPMs         []redfish.TPM
	Ports        []redfish.Port
	PortGap      string
	Storage      redfish.Storage
	Images       []string
	// Writes are those of a boot.
	Writes []string
	Errors []string
}

// summarize reads a BMC, and then boots its server.
func summarize(t *testing.T, b *bmctest.BMC, system string) (s summary) {
	note := func(err error) {
		if err != nil {
			s.Errors = append(s.Errors, err.Error())
		}
	}
	ctx, e := t.Context(), serve(t, b)
	e.Address.System, e.IsImpatient, e.Tick = system, true, 5*time.Millisecond
	note(redfish.With(ctx, e, func(c *redfish.Client) (err error) {
		s.Facts = c.Facts()
		s.Facts.Clock = s.Facts.Clock.UTC()
		s.TPMs, _ = c.TPMs()
		s.Architecture, err = c.Architecture(ctx)
		note(err)
		s.Threads, err = c.Threads(ctx)
		note(err)
		s.Ports, s.PortGap, err = c.PortsWith(ctx, []string{"a MAC that no port has"})
		note(err)
		s.Storage, err = c.Storage(ctx)
		note(err)
		s.Images, err = c.Images(ctx)
		note(err)
		if err := c.Arm(ctx, image); err != nil {
			return err
		}
		return c.SetPower(ctx, redfish.On)
	}))
	s.Writes = b.State().Changes
	return s
}

func replay(t *testing.T, file string) summary {
	recording, err := bmcrecord.Parse([]byte(file))
	require.NoError(t, err)
	return summarize(t, bmctest.Replay(recording), recording.System)
}

func TestRecordings(t *testing.T) {
	t.Parallel()
	names, err := filepath.Glob("testdata/recordings/*.json")
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for _, name := range names {
		t.Run(filepath.Base(name), func(t *testing.T) {
			file, err := os.ReadFile(name)
			require.NoError(t, err)
			got, err := json.MarshalIndent(replay(t, string(file)), "", "  ")
			require.NoError(t, err)
			golden := strings.TrimSuffix(name, ".json") + ".golden"
			if *update {
				require.NoError(t, os.WriteFile(golden, append(got, '\n'), 0o644))
			}
			want, err := os.ReadFile(golden)
			require.NoError(t, err, "run this test with -update, and read what it writes")
			assert.Equal(t, string(want), string(got)+"\n")
		})
	}
}
