package identity

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/bareboot/bareboot/pkg/version"
)

// Tokens authenticate to the assisted service. The key that signed them is not kept, so
// nobody can make more.
type Tokens struct {
	// PublicKey is a PEM in base64, as the service expects it.
	PublicKey string `json:"publicKey"`
	User      string `json:"user"`
	Agent     string `json:"agent"`
	Watcher   string `json:"watcher"`
	// Expiry is zero for tokens that never expire.
	Expiry time.Time `json:"expiry,omitzero"`
}

// infraEnvClaim is required by release 4.17 and ignored by the others.
const infraEnvClaim = "infra_env_id"

// NewTokens signs a token for each persona.
func NewTokens(infraEnvID string, expiry time.Time) (Tokens, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Tokens{}, err
	}
	der, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return Tokens{}, err
	}
	t := Tokens{PublicKey: base64.StdEncoding.EncodeToString([]byte(encode("PUBLIC KEY", der))), Expiry: expiry}
	for scheme, token := range map[string]*string{"userAuth": &t.User, "agentAuth": &t.Agent, "watcherAuth": &t.Watcher} {
		// There is no iat: the service refuses one that is ahead of its clock.
		claims := jwt.MapClaims{"auth_scheme": scheme, infraEnvClaim: infraEnvID}
		if !expiry.IsZero() {
			claims["exp"] = expiry.Unix()
		}
		*token, err = jwt.NewWithClaims(jwt.SigningMethodES256, claims).SignedString(key)
		if err != nil {
			return Tokens{}, err
		}
	}
	return t, nil
}

// Status returns the token for a host's status lines. It opens nothing else, so it may be sent to a host that has not appeared.
func (t Tokens) Status() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte("status "+t.Watcher)))
}

// RefusedBy reports whether a release's service accepts none of these tokens.
// That holds on 4.17 for those that were stored without the infra-env's id.
func (t Tokens) RefusedBy(release version.Version) bool {
	claims := jwt.MapClaims{}
	_, _, _ = jwt.NewParser().ParseUnverified(t.User, claims) // Check reports a damaged token
	return release.NeedsInfraEnvClaim() && claims[infraEnvClaim] == nil
}

// Check returns an error unless the public key verifies every token.
func (t Tokens) Check() error {
	keyOf := func(*jwt.Token) (any, error) {
		text, err := base64.StdEncoding.DecodeString(t.PublicKey)
		if err != nil {
			return nil, err
		}
		return jwt.ParseECPublicKeyFromPEM(text)
	}
	for _, token := range []string{t.User, t.Agent, t.Watcher} {
		if _, err := jwt.Parse(token, keyOf, jwt.WithoutClaimsValidation()); err != nil {
			return fmt.Errorf("the service's tokens: %w", err)
		}
	}
	return nil
}
