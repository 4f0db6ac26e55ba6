package pullsecret_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/pullsecret"
)

func FuzzParse(f *testing.F) {
	f.Add(`{"auths": {"quay.io/a": {"auth": "dTpw", "email": "a@b"}, "https://index.docker.io/v1/": {"credsStore": "a"}}}`, "quay.io/a/b")
	f.Add("{\"auths\": {\"quay\n  .io\": {\"auth\": \"dT pw\"}}}", "docker.io/a")
	f.Add(`{"auths": {"a": {"auth": MARKER}}}`, "")
	f.Fuzz(func(t *testing.T, text, repository string) {
		secret, err := pullsecret.Parse(pullsecret.Normalize(text))
		if err != nil {
			require.NotContains(t, err.Error(), "MARKER")
			return
		}
		if entry, ok := secret.For(repository); ok {
			_, _, _ = entry.Login()
		}
		merged, err := pullsecret.Parse(pullsecret.Merge(pullsecret.Normalize(text), pullsecret.Of("site:5000", "user", "pass:word")))
		require.NoError(t, err)
		user, password, _ := merged["site:5000"].Login()
		require.Equal(t, "user pass:word", user+" "+password)
	})
}
