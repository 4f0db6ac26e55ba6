package sheet

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The workbooks are named for the libraries that wrote them. Each worksheet has the same three hosts, with one twist.
const (
	openpyxl   = "testdata/openpyxl.xlsx"
	xlsxwriter = "testdata/xlsxwriter.xlsx"
)

func TestWorkbooks(t *testing.T) {
	// The second has formulas, text in two fonts, and a hidden worksheet with other hosts.
	for path, worksheet := range map[string]string{openpyxl: "merged", xlsxwriter: ""} {
		s, err := Read(path, worksheet, t.Errorf)
		require.NoError(t, err)
		var rows []string
		for _, cluster := range s.Clusters {
			for _, host := range cluster.Hosts {
				rows = append(rows, fmt.Sprintf("%d %s %s %s %d", host.Line, cluster.Name, host.Hostname, host.MACs[0], host.VLAN))
			}
		}
		assert.Equal(t, []string{"3 core a 52:54:00:00:00:01 100", "4 core b 52:54:00:00:00:02 100", "5 1042 c 52:54:00:00:00:03 200"}, rows, path)
	}
}

func TestWorkbooksThatLeaveDoubt(t *testing.T) {
	for worksheet, want := range map[string]string{
		"":           `has hosts on several worksheets: "Merged", "Hidden row"`,
		"Marged":     `has no worksheet "Marged"; did you mean "Merged"?`,
		"Notes":      "has no header row",
		"Hidden row": ":4: error: the row is hidden",
		"Struck":     ":4: error: Hostname: the cell is struck through",
		"Date":       ":5: error: Cluster: the spreadsheet has turned the value into a number or a date",
		"Zeros":      ":5: error: Cluster: the spreadsheet has turned the value into a number or a date",
		"Formula":    ":4: error: VLAN: the formula was saved without its value",
	} {
		_, err := Read(openpyxl, worksheet, t.Errorf)
		assert.ErrorContains(t, err, want)
	}
}
