package xlsx_test

import (
	"archive/zip"
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/xlsx"
	"github.com/bareboot/bareboot/internal/testutil/fuzztest"
)

// The input is the parts of a workbook, since no change to a whole one passes its checksums.
func FuzzRows(f *testing.F) {
	f.Add(`<row r="2" hidden="1"><c r="B2" t="s" s="1"><v>0</v></c><c s="1"><v>1.0E2</v></c><c t="inlineStr"><is><r><t>a</t></r></is></c></row>
<row><c t="b"><v>1</v></c><c><f>A1</f></c></row><mergeCell ref="B2:B3"/>`,
		`<sst><si><t>a_x000D_b</t></si></sst>`,
		`<s><numFmts><numFmt numFmtId="9" formatCode="00"/></numFmts><fonts><font><strike/></font></fonts><cellXfs><xf/><xf numFmtId="9"/></cellXfs></s>`,
		`<Relationship Id="1" Type="worksheet" Target="1"/><Relationship Type="sharedStrings" Target="/xl/2"/><Relationship Type="styles" Target="3"/>`)
	f.Fuzz(func(t *testing.T, worksheet, texts, styles, relationships string) {
		fuzztest.LimitAllocation(t, 256)
		var data bytes.Buffer
		archive := zip.NewWriter(&data)
		for name, text := range map[string]string{
			"workbook.xml": `<w><sheets><sheet id="1"/></sheets></w>`, "_rels/workbook.xml.rels": "<r>" + relationships + "</r>",
			"1": worksheet, "2": texts, "3": styles,
		} {
			file, _ := archive.CreateHeader(&zip.FileHeader{Name: "xl/" + name})
			_, _ = io.WriteString(file, text)
		}
		require.NoError(t, archive.Close())
		workbook, err := xlsx.Open(data.Bytes())
		if err != nil || len(workbook.Sheets) == 0 {
			return
		}
		rows, _ := workbook.Rows(workbook.Sheets[0])
		for _, row := range rows {
			require.NotEmpty(t, row.Cells)
			require.Positive(t, row.Number)
		}
	})
}
