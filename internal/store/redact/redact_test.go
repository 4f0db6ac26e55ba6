package redact_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/redact"
)

func TestInDirectoryFindsSecretsWhereverTheyAreKept(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"install-config.yaml": "\ufeffunknown: 1\nproxy: {httpProxy: 'http://me:of%40proxy@proxy'}\npullSecret: '{\"auths\": {\"a\": {\"auth\": \"dTpvZi1wdWxs\"}}}'\n",
		"agent-config.yaml":   "hosts: [{bmc: {Password: 123456789}}]\n",
		"nodes-config.yaml":   "password: [broken\n",
		"bmc.yaml":            "defaults: {passwordEnv: VARIABLE}\nhosts: [{passwordFile: file}, {password: in-bmc}]\n",
		"file":                "in-file\r\n",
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
