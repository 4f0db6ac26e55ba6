package releasesig_test

import (
	"bytes"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/releasesig"
	"github.com/bareboot/bareboot/internal/testutil/bundletest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

var digest = "sha256:" + strings.Repeat("a", 64)

func TestTheBuiltInKeysAreThoseOfRedHatAndOKD(t *testing.T) {
	keys, err := releasesig.BuiltInKeys()
	require.NoError(t, err)
	var fingerprints []string
	for _, key := range keys {
		fingerprints = append(fingerprints, fmt.Sprintf("%X", key.PrimaryKey.Fingerprint))
	}
	assert.ElementsMatch(t, []string{
		"567E347AD0044ADE55BA8A5F199E2F91FD431D51", "B08B659EE86AF623BC90E8DB938A80CAF21541EB",
		"FE526D8F6FEDC123BE219E45CF4B45E2071F0337", "6A9588F07F2D3AE7973AD2A9193E53CCD2E2F7A4",
	}, fingerprints)
}

func TestOnlyAKnownKeysSignatureOfThisReleaseCounts(t *testing.T) {
	key := bundletest.NewKey()
	keys, err := releasesig.ParseKeys(key.Public())
	require.NoError(t, err)
	good := key.Sign(digest)
	signer, err := keys.Verify(good, digest)
	require.NoError(t, err)
	assert.Len(t, signer, 40)

	other := "sha256:" + strings.Repeat("b", 64)
	for want, signature := range map[string][]byte{
		"another image":    key.Sign(other),
		"does not know":    bundletest.NewKey().Sign(digest),
		"other than":       key.SignText(strings.Replace(bundletest.Claim(digest), "atomic", "other", 1)),
		"invalid":          bytes.Replace(key.Sign(other), []byte(other), []byte(digest), 1),
		"it is not valid":  good[:len(good)-10],
		"is not valid (":   []byte("<html>Not found</html>"),
		"a signed message": key.SignText(strings.Repeat(" ", releasesig.MaxSize) + bundletest.Claim(digest)),
	} {
		_, err := keys.Verify(signature, digest)
		assert.ErrorContains(t, err, want)
	}
}

// Red Hat signs with GnuPG and RSA, and OKD's keys expire.
func TestGnuPGsSignatureOutlivesItsKey(t *testing.T) {
	program, home := testenv.Program(t, "gpg"), t.TempDir()
	gpg := func(input string, arguments ...string) []byte {
		options := []string{"--homedir", home, "--batch", "--passphrase", "", "--faked-system-time", "20200101T000000!"}
		command := exec.Command(program, append(options, arguments...)...)
		command.Stdin = strings.NewReader(input)
		output, err := command.Output()
		require.NoError(t, err)
		return output
	}
	t.Cleanup(func() { _ = exec.Command("gpgconf", "--homedir", home, "--kill", "all").Run() })
	gpg("", "--quick-generate-key", "Test releases", "rsa2048", "sign", "1y")
	keys, err := releasesig.ParseKeys(gpg("", "--export", "--armor"))
	require.NoError(t, err)
	signature := gpg(bundletest.Claim(digest), "--sign", "--compress-algo", "none")
	_, err = keys.Verify(signature, digest)
	assert.NoError(t, err)
	_, err = keys.Verify(gpg(bundletest.Claim(digest), "--sign"), digest)
	assert.NoError(t, err)

	forged := strings.Replace(digest, "aa", "bb", 1)
	_, err = keys.Verify(bytes.Replace(signature, []byte(digest), []byte(forged), 1), forged)
	assert.ErrorContains(t, err, "not valid")
}

func TestAVersion3SignatureIsVerifiedToo(t *testing.T) {
	entity, err := openpgp.NewEntity("Test releases", "", "", nil)
	require.NoError(t, err)
	claim, typeAndTime := bundletest.Claim(digest), []byte{0, 0x5c, 0, 0, 0}
	sum := sha256.Sum256(append([]byte(claim), typeAndTime...))
	number, err := rsa.SignPKCS1v15(nil, entity.PrivateKey.PrivateKey.(*rsa.PrivateKey), crypto.SHA256, sum[:])
	require.NoError(t, err)
	const rsaID, sha256ID = 1, 8
	signature := slices.Concat([]byte{3, 5}, typeAndTime, binary.BigEndian.AppendUint64(nil, entity.PrimaryKey.KeyId),
		[]byte{rsaID, sha256ID, sum[0], sum[1], 8, 0}, number)
	message := func(text string) []byte {
		var packets bytes.Buffer
		require.NoError(t, (&packet.OpaquePacket{Tag: 11, Contents: []byte("b\x00\x00\x00\x00\x00" + text)}).Serialize(&packets))
		require.NoError(t, (&packet.OpaquePacket{Tag: 2, Contents: signature}).Serialize(&packets))
		return packets.Bytes()
	}

	_, err = releasesig.Keys{entity}.Verify(message(claim), digest)
	assert.NoError(t, err)
	_, err = releasesig.Keys{entity}.Verify(message(claim+" "), digest)
	assert.ErrorContains(t, err, "not valid")
	_, err = releasesig.Keys{}.Verify(message(claim), digest)
	assert.ErrorIs(t, err, releasesig.ErrUnknownKey)
}

func TestTheConfigMapIsWhereAClusterLooks(t *testing.T) {
	name := strings.Replace(digest, ":", "-", 1)
	assert.YAMLEq(t, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, binaryData: {%[1]s-1: YQ==, %[1]s-2: Yg==},
metadata: {name: %[1]s, namespace: openshift-config-managed, labels: {release.openshift.io/verification-signatures: ""}}}`, name),
		string(releasesig.ConfigMap(digest, [][]byte{[]byte("a"), []byte("b")})))
}
