package yamldoc_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/yamldoc"
	"github.com/bareboot/bareboot/internal/testutil/fuzztest"
)

func FuzzDecode(f *testing.F) {
	f.Add("NAME: 007\ncount: 0x10\nsize: ' 3'\nisOn: Yes\nitems:\n- a\n-\nlabels: &l {a: b}\nraw: {<<: *l, c: [1.5, .inf, ~]}\npassword: {auths: {}}\n---\nempty: {a: 1}")
	f.Add("a: &a [*a]\n")
	f.Add("name: *s3cret\n\tcount: “1”")
	f.Fuzz(func(t *testing.T, text string) {
		fuzztest.LimitAllocation(t, 1024)
		documents, problem := yamldoc.Parse([]byte(text))
		var problems []yamldoc.Problem
		if problem != nil {
			problems = append(problems, *problem)
		}
		for _, document := range documents {
			normalized, found := document.Decode(&sample{})
			require.True(t, json.Valid(normalized) || len(found) > 0)
			require.Positive(t, document.Place("items[0].a").Line)
			problems = append(problems, found...)
		}
		for _, problem := range problems {
			require.True(t, problem.Message != "" && problem.Remedy != "", "%#v", problem)
			if strings.Count(text, "s3cret") == strings.Count(text, ": *s3cret\n") {
				require.NotContains(t, problem.Message, "s3cret")
			}
		}
	})
}
