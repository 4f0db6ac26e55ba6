package releasesig

import (
	"bytes"
	"crypto"
	"crypto/rsa"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

// Red Hat has signed releases with version 3 packets (RFC 4880, 5.2.2). Clusters accept those, and the library does not.

const (
	signatureTag, literalTag = 2, 11
	// version3Header is the length of a signature packet up to its number.
	version3Header = 21
)

var version3Hashes = map[byte]crypto.Hash{8: crypto.SHA256, 9: crypto.SHA384, 10: crypto.SHA512}

// readVersion3 returns the signed text and the signature packet of a message, or nil if that is of another version.
func readVersion3(message []byte) (body, signature []byte) {
	var stream io.Reader = bytes.NewReader(message)
	first, err := packet.Read(bytes.NewReader(message))
	if compressed, ok := first.(*packet.Compressed); ok && err == nil {
		stream = compressed.Body
	}
	for packets := packet.NewOpaqueReader(io.LimitReader(stream, MaxSize)); ; {
		next, err := packets.Next()
		if err != nil {
			return nil, nil
		}
		if next.Tag == signatureTag && len(next.Contents) > version3Header && next.Contents[0] == 3 {
			return body, next.Contents
		}
		if next.Tag != literalTag {
			continue
		}
		parsed, _ := next.Parse()
		if literal, ok := parsed.(*packet.LiteralData); ok {
			body, _ = io.ReadAll(literal.Body) // it is in memory
		}
	}
}

// verifyVersion3 returns the key that signed.
func (k Keys) verifyVersion3(body, signature []byte) (*openpgp.Key, error) {
	typeAndTime, keyID, number := signature[2:7], binary.BigEndian.Uint64(signature[7:15]), signature[version3Header:]
	keys := openpgp.EntityList(k).KeysById(keyID)
	if len(keys) == 0 {
		return nil, fmt.Errorf("%w, %016X", ErrUnknownKey, keyID)
	}
	public, isRSA := keys[0].PublicKey.PublicKey.(*rsa.PublicKey)
	algorithm, isKnown := version3Hashes[signature[16]]
	if !isRSA || !isKnown || packet.SignatureType(typeAndTime[0]) != packet.SigTypeBinary || len(number) > public.Size() {
		return nil, invalid(errors.New("it is no RSA and SHA-2 signature of binary data"))
	}
	hash := algorithm.New()
	hash.Write(body)
	hash.Write(typeAndTime)
	padded := append(make([]byte, public.Size()-len(number)), number...)
	if err := rsa.VerifyPKCS1v15(public, algorithm, hash.Sum(nil), padded); err != nil {
		return nil, invalid(err)
	}
	return &keys[0], nil
}
