// Package releasesig reads the OpenPGP signatures of releases, which a cluster checks before an upgrade.
package releasesig

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"sigs.k8s.io/yaml"
)

// Stores are where Red Hat and OKD publish signatures, as <store>/sha256=<hex>/signature-<n>.
var Stores = []string{
	"https://mirror.openshift.com/pub/openshift-v4/signatures/openshift/release",
	"https://storage.googleapis.com/openshift-release/official/signatures/openshift/release",
	"https://storage.googleapis.com/openshift-ci-release/releases/signatures/openshift/release",
}

// The limits of a cluster's own verifier.
const (
	MaxSize  = 50 << 10
	MaxCount = 10
)

// Path returns the place of a release's nth signature in a store. They count from 1.
func Path(digest string, n int) string {
	return fmt.Sprintf("%s/signature-%d", strings.Replace(digest, ":", "=", 1), n)
}

// A release cannot vouch for itself, so its publishers' public keys are built in.
//
//go:embed keys
var builtIn embed.FS

// Keys is a list of public keys.
type Keys openpgp.EntityList

// BuiltInKeys returns those of Red Hat and of OKD.
func BuiltInKeys() (Keys, error) {
	names, _ := fs.Glob(builtIn, "keys/*.asc")
	var keys Keys
	for _, name := range names {
		text, _ := builtIn.ReadFile(name)
		more, err := ParseKeys(text)
		if err != nil {
			return nil, fmt.Errorf("the built-in key %s: %w", name, err)
		}
		keys = append(keys, more...)
	}
	return keys, nil
}

// ParseKeys reads the output of `gpg --export --armor`.
func ParseKeys(text []byte) (Keys, error) {
	keys, err := openpgp.ReadArmoredKeyRing(bytes.NewReader(text))
	return Keys(keys), err
}

// ErrUnknownKey means that a signature may be good, and yet cannot be verified.
var ErrUnknownKey = errors.New("it was made with a key that bareboot does not know")

// Verify returns the fingerprint of the key that signed the release with this digest.
func (k Keys) Verify(signature []byte, digest string) (fingerprint string, err error) {
	var signer *openpgp.Key
	body, version3 := readVersion3(signature)
	if version3 != nil {
		signer, err = k.verifyVersion3(body, version3)
	} else {
		body, signer, err = k.verifyCurrent(signature)
	}
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%X", signer.Entity.PrimaryKey.Fingerprint), checkClaim(body, digest)
}

func (k Keys) verifyCurrent(signature []byte) (body []byte, signer *openpgp.Key, err error) {
	message, err := openpgp.ReadMessage(bytes.NewReader(signature), openpgp.EntityList(k), nil, nil)
	if err != nil {
		return nil, nil, invalid(err)
	}
	// The signature is checked at the end of the body.
	body, err = io.ReadAll(io.LimitReader(message.UnverifiedBody, MaxSize))
	switch {
	case err != nil:
		return nil, nil, invalid(err)
	case !message.IsSigned || len(body) == MaxSize:
		return nil, nil, errors.New("it is not a signed message")
	case message.SignedBy == nil:
		return nil, nil, fmt.Errorf("%w, %016X", ErrUnknownKey, message.SignedByKeyId)
	// A cluster still accepts the releases that a key signed before it expired.
	case message.SignatureError != nil && !errors.Is(message.SignatureError, pgperrors.ErrKeyExpired):
		return nil, nil, invalid(message.SignatureError)
	}
	return body, message.SignedBy, nil
}

func invalid(cause error) error { return fmt.Errorf("it is not valid (%w)", cause) }

func checkClaim(body []byte, digest string) error {
	var claim struct {
		Critical struct {
			Type  string
			Image struct {
				Digest string `json:"docker-manifest-digest"`
			}
			Identity struct {
				Reference string `json:"docker-reference"`
			}
		}
	}
	err := json.Unmarshal(body, &claim)
	switch critical := claim.Critical; {
	case err != nil || critical.Type != "atomic container signature" || critical.Identity.Reference == "":
		return errors.New("it signs something other than an image")
	case critical.Image.Digest != digest:
		return fmt.Errorf("it signs another image, %q", critical.Image.Digest)
	}
	return nil
}

// ConfigMap returns the manifest in which a cluster finds the signatures of a release.
func ConfigMap(digest string, signatures [][]byte) []byte {
	name := strings.Replace(digest, ":", "-", 1)
	data := map[string][]byte{}
	for i, signature := range signatures {
		data[fmt.Sprintf("%s-%d", name, i+1)] = signature
	}
	text, _ := yaml.Marshal(map[string]any{ // it holds only strings and bytes
		"apiVersion": "v1", "kind": "ConfigMap", "binaryData": data,
		"metadata": map[string]any{
			"name": name, "namespace": "openshift-config-managed",
			"labels": map[string]string{"release.openshift.io/verification-signatures": ""},
		},
	})
	return text
}
