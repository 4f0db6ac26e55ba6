package yamldoc_test

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/yamldoc"
)

type sample struct {
	Name     string            `json:"name"`
	Count    int8              `json:"count"`
	Size     *uint8            `json:"size"`
	IsOn     bool              `json:"isOn"`
	Items    []string          `json:"items"`
	Labels   map[string]string `json:"labels"`
	Raw      json.RawMessage   `json:"raw"`
	Password string            `json:"password" text:"json"`
	Empty    struct{}          `json:"empty"`
}

func decode(t *testing.T, text string) (*yamldoc.Document, string, []yamldoc.Problem) {
	documents, problem := yamldoc.Parse([]byte(text))
	if problem != nil {
		return nil, "", []yamldoc.Problem{*problem}
	}
	require.Len(t, documents, 1)
	normalized, problems := documents[0].Decode(&sample{})
	return documents[0], string(normalized), problems
}

func TestValuesTakeTheTypesOfTheirFields(t *testing.T) {
	for text, want := range map[string]string{
		"{NAME: 007, count: '0x10', size: ' 3', ison: Yes}": `{"name": "007", "count": 16, "size": 3, "isOn": true}`,
		"items:\n- a\n-\n- 1.10":                            `{"items": ["a", "1.10"]}`,
		"raw: {a: [off, 'off', 0x10, 1.5, .inf, null]}":     `{"raw": {"a": [false, "off", 16, 1.5, ".inf", null]}}`,
		"password: {auths: {}}":                             `{"password": "{\"auths\":{}}"}`,
		"---\n---\nname: a\n---\n":                          `{"name": "a"}`,
		"raw: &r {a: x, b: x}\nlabels: {<<: [*r], b: z}":    `{"raw": {"a": "x", "b": "x"}, "labels": {"a": "x", "b": "z"}}`,
	} {
		_, normalized, problems := decode(t, text)
		assert.Empty(t, problems, text)
		assert.JSONEq(t, want, normalized, text)
	}
}

func TestProblems(t *testing.T) {
	const syntax, wrongType, unknown = yamldoc.Syntax, yamldoc.WrongType, yamldoc.UnknownKey
	for _, c := range []struct {
		text string
		kind yamldoc.Kind
		want string
	}{
		{"count: 128", wrongType, `line 1: count: must be a whole number in its range, not "128"`},
		{"size: -1", wrongType, `size: must be a whole number in its range, not "-1"`},
		{"isOn: maybe", wrongType, `must be a boolean, not "maybe"`},
		{"items: me@host", wrongType, "must be a list, not a single value"},
		{"name: {a: b}", wrongType, "must be text, not a mapping"},
		{"labels: [a]", wrongType, "must be a mapping, not a list"},
		{"hunter2", wrongType, "must be a mapping, not a single value"},
		{"items: [" + strings.Repeat("a,", 10_001) + "]", wrongType, "10001 entries"},
		{"namex: a", unknown, `namex: unknown key; did you mean "name"?`},
		{"empty: {a: b}", unknown, "this block has no keys"},
		{"p@ss: a", unknown, "(key): unknown key"},
		{"name: a\nName: b", syntax, "line 2: name: duplicate key, first used on line 1"},
		{"labels: {{ a }}", syntax, "template"},
		{"<<: a", syntax, "merges only mappings"},
		{"name: !a", syntax, "YAML tag"},
		{"name: &a", syntax, "YAML anchor"},
		{"\nname: *hunter2", syntax, "line 2: a value starts with * but names no anchor"},
		{"name: “a”", syntax, "curly quotes"},
		{"“name”: a", syntax, "curly quotes"},
		{"name: “a: b”", syntax, "curly quotes"},
		{"\u00a0name: a", syntax, "no-break spaces"},
		{"name: a\ncount:\u00a01\nsize: 1", syntax, "line 2: the line has no-break spaces"},
		{"labels:\n\ta: b", syntax, "line 2: the line is indented with a tab"},
		{"name: \xff", syntax, "save the file as UTF-8"},
		{"name: [", syntax, "not valid YAML"},
		{"raw: &a [*a]", syntax, "nesting is over the limit"},
		{"raw: [&a " + strings.Repeat("x", 1<<20) + strings.Repeat(", *a", 32) + "]", syntax, "over the limit of 32 MiB"},
		{strings.Repeat("\n", 400_001), syntax, "400000 lines"},
	} {
		_, _, problems := decode(t, c.text)
		if assert.Len(t, problems, 1, c.want) {
			assert.ErrorContains(t, &problems[0], c.want)
			assert.NotContains(t, problems[0].Error(), "hunter2")
			assert.Equal(t, c.kind, problems[0].Kind, c.want)
		}
	}
}

func TestPlaces(t *testing.T) {
	document, _, _ := decode(t, "# comment\nisOn: true\nitems:\n  - a\n")
	for path, want := range map[string][2]int{"isOn": {2, 7}, "items": {3, 1}, "items[0]": {4, 5}, "items[1].a": {3, 1}, "name": {2, 1}} {
		assert.Equal(t, yamldoc.Place{Line: want[0], Column: want[1]}, document.Place(path), path)
	}
	assert.True(t, document.Has("items[0]"))
	assert.False(t, document.Has("name"))
}

func TestReadText(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	_, err := yamldoc.ReadText(path)
	assert.ErrorIs(t, err, fs.ErrNotExist)
	for _, content := range []string{"ab", "\xef\xbb\xbfab", "\xff\xfea\x00b\x00", "\xfe\xff\x00a\x00b"} {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		text, err := yamldoc.ReadText(path)
		require.NoError(t, err)
		assert.Equal(t, "ab", string(text))
	}
	_, err = yamldoc.ReadAll(strings.NewReader(strings.Repeat("a", yamldoc.MaxSize+1)))
	assert.EqualError(t, err, "the file is over the limit of 8 MiB")
}
