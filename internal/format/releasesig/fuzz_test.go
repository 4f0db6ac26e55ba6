package releasesig_test

import (
	"bytes"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/releasesig"
	"github.com/bareboot/bareboot/internal/testutil/bundletest"
	"github.com/bareboot/bareboot/internal/testutil/fuzztest"
)

// Nothing that a fuzzer makes is signed by a publisher, even if it names that one's key.
func FuzzVerify(f *testing.F) {
	keys, err := releasesig.BuiltInKeys()
	require.NoError(f, err)
	f.Add(bundletest.NewKey().Sign(digest))
	for _, key := range keys {
		id := string(key.PrimaryKey.Fingerprint[12:])
		var message bytes.Buffer
		require.NoError(f, (&packet.OpaquePacket{Tag: 11, Contents: []byte("b\x00\x00\x00\x00\x00" + bundletest.Claim(digest))}).Serialize(&message))
		require.NoError(f, (&packet.OpaquePacket{Tag: 2, Contents: []byte("\x03\x05\x00\x5c\x00\x00\x00" + id + "\x01\x08\x00\x00\x00\x08\x01")}).Serialize(&message))
		f.Add(message.Bytes())
		f.Add(append([]byte("\xa3\x00"), message.Bytes()...)) // in a packet for compressed data
	}
	f.Fuzz(func(t *testing.T, signature []byte) {
		fuzztest.LimitAllocation(t, 64)
		_, err := keys.Verify(signature, digest)
		require.Error(t, err)
	})
}
