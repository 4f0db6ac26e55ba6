package xlsx_test

import (
	"archive/zip"
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/xlsx"
)

// workbookOf reads a workbook with one worksheet. The tests of package sheet have those of other programs.
func workbookOf(t *testing.T, content string) *xlsx.Workbook {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, text := range map[string]string{
		"xl/workbook.xml": `<workbook xmlns:r="r"><sheets><sheet name="Chart" r:id="0"/><sheet name="Hosts" r:id="1"/></sheets></workbook>`,
		"xl/_rels/workbook.xml.rels": `<Relationships><Relationship Id="1" Type="a/worksheet" Target="/xl/1.xml"/>` +
			`<Relationship Id="2" Type="a/sharedStrings" Target="strings.xml"/></Relationships>`,
		"xl/strings.xml": `<sst><si><t>a_x000D_b_x005F_x0041_</t><rPh><t>reading</t></rPh></si></sst>`,
		"xl/1.xml":       `<worksheet><sheetData>` + content + `</sheetData></worksheet>`,
	} {
		file, err := archive.Create(name)
		require.NoError(t, err)
		_, err = io.WriteString(file, text)
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	workbook, err := xlsx.Open(data.Bytes())
	require.NoError(t, err)
	require.Len(t, workbook.Sheets, 1)
	return workbook
}

func rowsOf(t *testing.T, content string) ([]xlsx.Row, error) {
	workbook := workbookOf(t, content)
	return workbook.Rows(workbook.Sheets[0])
}

func TestTheLimitIsForAllTabsTogether(t *testing.T) {
	workbook := workbookOf(t, strings.Repeat(" ", 33<<20))
	_, err := workbook.Rows(workbook.Sheets[0])
	require.NoError(t, err)
	_, err = workbook.Rows(workbook.Sheets[0])
	assert.ErrorContains(t, err, "over the limit of 64 MiB")
}

func TestKindsOfCells(t *testing.T) {
	rows, err := rowsOf(t, `<row r="2"><c r="A2" s="9"/></row>
		<row><c t="s"><v>0</v></c><c r="C3" t="inlineStr"><is><r><t>in</t></r><r><t>line</t></r></is></c><c><v>1.0E2</v></c>
		<c><v>12345678901234567890</v></c><c t="b"><v>1</v></c><c t="e"><f>X</f><v>#REF!</v></c><c><f>A1</f></c></row>`)
	require.NoError(t, err)
	assert.Equal(t, []xlsx.Row{{Number: 3, Cells: []xlsx.Cell{
		{Text: "a\rb_x0041_"}, {}, {Text: "inline"}, {Text: "100"}, {Text: "1.2345678901234567E+19"}, {Text: "TRUE"}, {Text: "#REF!"},
		{IsUncalculated: true},
	}}}, rows)
}

func TestWorksheetsThatAreRefused(t *testing.T) {
	for content, want := range map[string]string{
		`<row><c t="s"><v>1</v></c></row>`:                         "its row 1 is damaged",
		`<row><c r="AAAAAAAAAAAAAAAAAAAA1"><v>1</v></c></row>`:     "its row 1 is damaged",
		`<row r="-1"><c><v>1</v></c></row>`:                        "its row -1 is damaged",
		`<row><c><v>&s3cret;</v></c></row>`:                        "its xl/1.xml is damaged",
		strings.Repeat(`<row><c r="XFD1"><v>1</v></c></row>`, 200): "it has more than 2000000 cells",
		strings.Repeat(" ", 64<<20):                                "its xl/1.xml is over the limit of 64 MiB",
	} {
		_, err := rowsOf(t, content)
		assert.EqualError(t, err, want)
	}
}
