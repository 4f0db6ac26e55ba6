package sheet

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnInventoryMayDescribeItsServers(t *testing.T) {
	for _, c := range []struct{ title, first, second, warning, refusal string }{
		{title: "Disk", first: "960GB", second: "2 x 480 GB", warning: `"Disk" is not used, since it names no disk`},
		{title: "Site", first: "Oslo", warning: `"Site" has one name and gaps`},
		{title: "Cluster", second: "ocp", warning: `"Cluster" has one name and gaps`},
		{title: "Disk", first: "/dev/sda", second: "960GB", refusal: "hosts.csv:3: error: Disk: the cell does not name one disk"},
		{title: "Install Disk", first: "960GB", refusal: "hosts.csv:2: error: Install Disk: the cell does not name one disk"},
	} {
		t.Run(c.title+" "+c.first, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "hosts.csv")
			text := fmt.Sprintf("hostname,mac,%s\na,52:54:00:00:02:0a,%s\nb,52:54:00:00:02:0b,%s\n", c.title, c.first, c.second)
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
			_, err := Read(path, "", t.Logf)
			require.Error(t, err, "nothing may be guessed for a new directory")

			var warnings []string
			s, err := ReadInventory(path, "", func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) })
			if c.refusal != "" {
				assert.ErrorContains(t, err, c.refusal)
				return
			}
			require.NoError(t, err)
			require.Len(t, s.Clusters, 1)
			assert.Len(t, s.Clusters[0].Hosts, 2)
			require.Len(t, warnings, 1)
			assert.Contains(t, warnings[0], c.warning)
		})
	}
}
