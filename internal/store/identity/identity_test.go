package identity_test

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/pkg/version"
)

var generated = sync.OnceValues(identity.New)

// stored returns a copy of one identity, as it would be read from the state file.
func stored(t *testing.T) *identity.Identity {
	id, err := generated()
	require.NoError(t, err)
	text, err := json.Marshal(id)
	require.NoError(t, err)
	var loaded identity.Identity
	require.NoError(t, json.Unmarshal(text, &loaded))
	return &loaded
}

func TestSignersAreWhatTheInstallerAdopts(t *testing.T) {
	files := stored(t).SignerFiles()
	keys := map[string]bool{}
	for _, name := range []string{
		"admin-kubeconfig-signer", "kube-apiserver-lb-signer", "kube-apiserver-localhost-signer", "kube-apiserver-service-network-signer",
	} {
		key := string(files[name+".key"])
		keys[key] = true
		assert.True(t, strings.HasPrefix(key, "-----BEGIN RSA PRIVATE KEY-----"), name)
		pair, err := identity.KeyPair{Certificate: string(files[name+".crt"]), Key: key}.TLS()
		require.NoError(t, err)
		assert.Equal(t, "CN="+name+",OU=openshift", pair.Leaf.Subject.String())
		assert.True(t, pair.Leaf.IsCA)
		assert.True(t, pair.Leaf.NotBefore.Before(time.Now().Add(-24*time.Hour)), "a host's clock may lag")
		assert.True(t, pair.Leaf.NotAfter.After(time.Now().AddDate(9, 0, 0)))
	}
	assert.Len(t, keys, 4)
	assert.Len(t, files, 8)
}

func TestKubeconfig(t *testing.T) {
	id := stored(t)
	id.Cluster = "prod.example.com"
	text, err := id.Kubeconfig("prod", "ingress\n")
	require.NoError(t, err)
	loaded, err := clientcmd.RESTConfigFromKubeConfig(text)
	require.NoError(t, err)
	assert.Equal(t, "https://api.prod.example.com:6443", loaded.Host)
	assert.True(t, strings.HasPrefix(string(loaded.CAData), "ingress\n"+id.Signers["kube-apiserver-lb-signer"].Certificate))
	assert.Equal(t, 3, strings.Count(string(loaded.CAData), "BEGIN CERTIFICATE"))
	assert.Equal(t, id.Signers["kube-apiserver-lb-signer"].Certificate, id.APISigner())

	admin, err := identity.KeyPair{Certificate: string(loaded.CertData), Key: string(loaded.KeyData)}.TLS()
	require.NoError(t, err)
	assert.Equal(t, "CN=system:admin,O=system:masters", admin.Leaf.Subject.String())
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(id.Signers["admin-kubeconfig-signer"].Certificate))
	_, err = admin.Leaf.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	assert.NoError(t, err)
}

func TestKubeadminPassword(t *testing.T) {
	id := stored(t)
	assert.Regexp(t, `^\w{5}(-\w{5}){3}$`, id.KubeadminPassword)
	assert.NoError(t, bcrypt.CompareHashAndPassword([]byte(id.KubeadminHash), []byte(id.KubeadminPassword)))
}

func TestCheckFindsEachLostPart(t *testing.T) {
	require.NoError(t, stored(t).Check())
	other, err := identity.NewTokens("other", time.Time{})
	require.NoError(t, err)
	for _, test := range []struct {
		want   string
		damage func(*identity.Identity)
	}{
		{"signer kube-apiserver-lb-signer", func(id *identity.Identity) { delete(id.Signers, "kube-apiserver-lb-signer") }},
		{"administrator", func(id *identity.Identity) { id.Admin.Key = slices.Collect(maps.Values(id.Signers))[0].Key }},
		{"kubeadmin password", func(id *identity.Identity) { id.KubeadminHash = "x" }},
		{"kubeadmin password", func(id *identity.Identity) { id.KubeadminPassword = "" }},
		{"infra-env id", func(id *identity.Identity) { id.InfraEnvID = "x" }},
		{"tokens", func(id *identity.Identity) { id.Tokens.Watcher = other.Watcher }},
		{"tokens", func(id *identity.Identity) { id.Tokens.PublicKey = "!" }},
	} {
		id := stored(t)
		test.damage(id)
		assert.ErrorContains(t, id.Check(), test.want)
	}
}

func claimsOf(t *testing.T, token string) string {
	claims, err := base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1])
	require.NoError(t, err)
	return string(claims)
}

func TestTokenClaims(t *testing.T) {
	lasting, err := identity.NewTokens("env", time.Time{})
	require.NoError(t, err)
	assert.JSONEq(t, `{"auth_scheme": "userAuth", "infra_env_id": "env"}`, claimsOf(t, lasting.User))
	assert.JSONEq(t, `{"auth_scheme": "watcherAuth", "infra_env_id": "env"}`, claimsOf(t, lasting.Watcher))
	expired, err := identity.NewTokens("env", time.Unix(1000, 0))
	require.NoError(t, err)
	assert.JSONEq(t, `{"auth_scheme": "agentAuth", "infra_env_id": "env", "exp": 1000}`, claimsOf(t, expired.Agent))
	assert.NoError(t, expired.Check(), "an expired token is not damaged")
}

func TestOnlyOneReleaseRefusesTokensWithoutTheInfraEnv(t *testing.T) {
	encode := base64.RawURLEncoding.EncodeToString
	old := identity.Tokens{User: encode([]byte(`{"alg":"ES256"}`)) + "." + encode([]byte(`{"auth_scheme":"userAuth"}`)) + "."}
	for text, want := range map[string]bool{"4.16.9": false, "4.17.9": true, "4.18.1": false} {
		release, err := version.Parse(text)
		require.NoError(t, err)
		assert.Equal(t, want, old.RefusedBy(release), text)
		assert.False(t, stored(t).Tokens.RefusedBy(release), text)
	}
}

func TestServerCertificate(t *testing.T) {
	encoded, err := identity.NewServerCertificate(netip.MustParseAddr("2001:db8::1"))
	require.NoError(t, err)
	pair, err := encoded.TLS()
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(pair.Leaf)
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "2001:db8::1"})
	assert.NoError(t, err)
	assert.Equal(t, x509.RSA, pair.Leaf.PublicKeyAlgorithm)
}
