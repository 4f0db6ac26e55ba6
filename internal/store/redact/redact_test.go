package redact_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/store/redact"
)

func TestInDirectoryFindsSecretsWhereverTheyAreKept(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"install-config.yaml": "\ufeffunknown: 1\nproxy: {httpProxy: 'http://me:of%40proxy@proxy'}\n" +
			"pullSecret: '{\"auths\": {\"a\": {\"auth\": \"dTpvZi1wdWxs\"}}}'\n",
		"agent-config.yaml": "hosts: [{bmc: {Password: 123456789}}]\n",
		"nodes-config.yaml": "password: [broken\n",
		"bmc.yaml":          "defaults: {passwordEnv: VARIABLE}\nhosts: [{passwordFile: file}, {password: in-bmc}]\n",
		"file":              "in-file\r\n",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	found := redact.InDirectory(dir, func(name string) string { return map[string]string{"VARIABLE": "in-variable"}[name] })
	assert.ElementsMatch(t, []string{"of@proxy", "of%40proxy", "dTpvZi1wdWxs", "of-pull", "123456789", "in-variable", "in-file", "in-bmc"}, found)
}

func TestAnOrdinaryWordIsMaskedOnlyWhereItLooksLikeASecret(t *testing.T) {
	mask := redact.Masker(redact.WithoutWords([]string{"admin", "s3cret"}))
	assert.Equal(t, "kubeadmin, <masked>, http://me:<masked>@proxy", mask("kubeadmin, s3cret, http://me:admin@proxy"))
}

func TestMaskedJSONIsStillJSON(t *testing.T) {
	masked := redact.InJSON([]byte(`{"said": "a \"q\"x\\ b", "token": 5, "url": "http://a:b@c"}`), redact.Masker([]string{`q"x\`}))
	assert.JSONEq(t, `{"said": "a \"<masked> b", "token": 5, "url": "http://a:<masked>@c"}`, string(masked))
}

func TestOfFindsEachSpellingLongestFirst(t *testing.T) {
	type object = map[string]any
	found := redact.Of(&ztp.Set{}, object{
		"name":  "not-secret",
		"psk":   "abc", // too short to mask
		"hosts": []object{{"password": `a"b"c`}, {"apiToken": "line-1\nline-2"}},
	})
	assert.Equal(t, []string{`line-1\\nline-2`, `line-1\nline-2`, `a\\\"b\\\"c`, `a\"b\"c`, "line-1", "line-2", `a"b"c`}, found)
}

func TestByLook(t *testing.T) {
	for text, want := range map[string]string{
		"a -----BEGIN RSA PRIVATE KEY-----\nx\n-----END RSA PRIVATE KEY----- b": "a <masked> b",
		"cut -----BEGIN PRIVATE KEY-----\nx":                                    "cut <masked>",
		"Bearer eyJa.b-c.d_e, then":                                             "Bearer <masked>, then",
		`{"auth": "dTpw", "email": "me"}`:                                       `{"auth": "<masked>", "email": "me"}`,
		"id=eth0\npsk=a b\n- password: c":                                       "id=eth0\npsk=<masked>\n- password: <masked>",
		"sent Bearer sha256~aB3_-0123456789, Basic dXNlcjpwdw==":                "sent Bearer <masked>, Basic <masked>",
		`Basic authentication, Bearer realm="a", Basic realm="a"`:               `Basic authentication, Bearer realm="a", Basic realm="a"`,
		"http://host:8080/a@b has no password":                                  "http://host:8080/a@b has no password",
	} {
		assert.Equal(t, want, redact.ByLook(text))
	}
}

func TestInDirectoryFindsThePullSecretOfSharedSettings(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, fstest.MapFS{
		"site/bareboot.yaml": {Data: []byte("extends: ../bareboot.yaml\n")},
		"bareboot.yaml":      {Data: []byte("pullSecretFile: auth.json\n")},
		"auth.json":          {Data: []byte(`{"auths": {"a": {"auth": "dTpvZi1wdWxs"}}}`)},
	}))
	assert.ElementsMatch(t, []string{"dTpvZi1wdWxs", "of-pull"}, redact.InDirectory(filepath.Join(root, "site"), os.Getenv))
}
