package redact_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/redact"
)

func FuzzMasker(f *testing.F) {
	f.Add(`{"password": "a\"b", "url": "http://me:pw@proxy", "key": "-----BEGIN PRIVATE KEY-----\n`, `eyJa.b.c", "psk": 1}`)
	f.Add("token: ", "\n")
	const secret = "s3cret!"
	mask := redact.Masker([]string{secret})
	f.Fuzz(func(t *testing.T, before, after string) {
		text := before + secret + after
		require.NotContains(t, mask(text), secret)
		if json.Valid([]byte(text)) {
			masked := redact.InJSON([]byte(text), mask)
			require.True(t, json.Valid(masked), "%s", masked)
			require.NotContains(t, string(masked), secret)
		}
	})
}
