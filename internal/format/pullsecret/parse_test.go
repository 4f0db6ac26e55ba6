package pullsecret_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/pullsecret"
)

func TestNormalize(t *testing.T) {
	assert.Equal(t, "{\n  \"a\": {\n    \"auth\": \"YTpi\"\n  },\n  \"quay.io\": {}\n}",
		pullsecret.Normalize("{\"quay .io\": {}, \"a\": {\"auth\": \"Y T\n  pi\"}}"))
	assert.Equal(t, "not\n JSON", pullsecret.Normalize("not\n JSON"))
}

func TestParse(t *testing.T) {
	secret, err := pullsecret.Parse(`{"auths": {"a": {"auth": "dTphOmI="}, "no-colon": {"auth": "YQ=="}, "bad": {"auth": "YTpi!"}}}`)
	require.NoError(t, err)
	user, password, ok := secret["a"].Login()
	assert.Equal(t, []any{"u", "a:b", true}, []any{user, password, ok})
	for _, name := range []string{"no-colon", "bad"} {
		_, _, ok := secret[name].Login()
		assert.False(t, ok, name)
	}
	for text, want := range map[string]string{
		" ": "is missing", "{“auths”}": "curly quotes", "{MARKER": "not JSON, at character 2 of 7",
		`{"auths": "MARKER"}`: "no registries", "{}": "no registries",
	} {
		_, err := pullsecret.Parse(text)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "MARKER")
	}
}
