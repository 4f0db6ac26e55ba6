package main

import (
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dlclark/regexp2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

// fieldReport is a case.json of the external data. Its patterns have lookaheads, which package regexp lacks.
type fieldReport struct {
	Release, Run string
	Args         []string
	Expect       struct {
		Exit      string
		Says      []string
		NeverSays []string `json:"never_says"`
		Files     map[string][]string
	}
}

func TestFieldReports(t *testing.T) {
	t.Parallel()
	cases, _ := filepath.Glob(filepath.Join(testenv.SharedData(t, "field-reports"), "*", "case.json"))
	require.NotEmpty(t, cases)
	for _, file := range cases {
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) {
			var report fieldReport
			text, _ := os.ReadFile(file)
			require.NoError(t, json.Unmarshal(text, &report))
			s := emptySite(t)
			require.NoError(t, os.CopyFS(s.dir, os.DirFS(filepath.Dir(file))))
			report.check(s)
		})
	}
}

func (r fieldReport) check(s *site) {
	line := "agent validate --release " + r.Release
	if r.Run != "validate" {
		line = "agent create " + r.Run + " --release " + fakeRelease(s.t, r.Release).ByTag
	}
	output := s.run(line, r.Args...)
	require.Equal(s.t, r.Expect.Exit == "ok", output.code == 0, output.all())
	expect := func(patterns []string, text string, want bool) {
		for _, pattern := range patterns {
			matches, err := regexp2.MustCompile(pattern, regexp2.None).MatchString(text)
			require.NoError(s.t, err)
			assert.Equal(s.t, want, matches, "%s in:\n%s", pattern, text)
		}
	}
	expect(r.Expect.Says, output.all(), true)
	expect(r.Expect.NeverSays, output.all(), false)

	for glob, patterns := range r.Expect.Files {
		files := s.files()
		glob, isOnHost := strings.CutPrefix(glob, "ignition:")
		if isOnHost {
			files = s.systemOf(agentISO).files
		}
		found := false
		for name, content := range files {
			if matches, _ := path.Match(glob, name); matches {
				found = true
				expect(patterns, content, true)
			}
		}
		assert.True(s.t, found, glob)
	}
}
