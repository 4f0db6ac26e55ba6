// Package identity generates what makes a cluster unique: its signers,
// its administrator's credentials, and the tokens of its installer.
package identity

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/crypto/bcrypt"
	"golang.org/x/sync/errgroup"

	"github.com/bareboot/bareboot/internal/util/cores"
)

// Identity is kept across rebuilds, so that an image on a USB drive still matches auth/.
type Identity struct {
	// Cluster is "<name>.<base domain>", or empty until the identity is first used in an image.
	Cluster    string `json:"cluster,omitempty"`
	InfraEnvID string `json:"infraEnvID"`
	// ValidFrom is the start of the certificates.
	ValidFrom         time.Time          `json:"validFrom"`
	Signers           map[string]KeyPair `json:"signers"`
	Admin             KeyPair            `json:"admin"`
	KubeadminPassword string             `json:"kubeadminPassword"`
	KubeadminHash     string             `json:"kubeadminHash"`
	Tokens            Tokens             `json:"tokens"`
}

// New makes an identity that belongs to no cluster yet.
func New() (*Identity, error) {
	// Leaf certificates inherit this start, and a host's clock may lag ours.
	validFrom := time.Now().UTC().Add(-48 * time.Hour).Truncate(time.Second)
	id := &Identity{
		InfraEnvID:        uuid.NewString(),
		ValidFrom:         validFrom,
		Signers:           map[string]KeyPair{},
		KubeadminPassword: newPassword(),
	}
	pairs := make([]KeyPair, len(signerNames))
	var group errgroup.Group
	for i, name := range signerNames {
		group.Go(func() (err error) {
			defer cores.Take()()
			pairs[i], err = newSigner(name, validFrom)
			return err
		})
	}
	group.Go(func() error {
		defer cores.Take()()
		hash, err := bcrypt.GenerateFromPassword([]byte(id.KubeadminPassword), bcrypt.DefaultCost)
		id.KubeadminHash = string(hash)
		return err
	})
	keysErr := group.Wait()
	for i, name := range signerNames {
		id.Signers[name] = pairs[i]
	}
	var adminErr, tokenErr error
	id.Admin, adminErr = newAdmin(id.Signers[adminSigner], validFrom)
	id.Tokens, tokenErr = NewTokens(id.InfraEnvID, time.Time{})
	if err := errors.Join(keysErr, adminErr, tokenErr); err != nil {
		return nil, fmt.Errorf("cannot generate the cluster's keys: %w", err)
	}
	return id, nil
}

// Check returns an error if a stored identity has lost a part.
func (id *Identity) Check() error {
	for _, name := range signerNames {
		if _, err := id.Signers[name].TLS(); err != nil {
			return fmt.Errorf("the signer %s: %w", name, err)
		}
	}
	if _, err := id.Admin.TLS(); err != nil {
		return fmt.Errorf("the administrator's certificate: %w", err)
	}
	if _, err := bcrypt.Cost([]byte(id.KubeadminHash)); err != nil || id.KubeadminPassword == "" || uuid.Validate(id.InfraEnvID) != nil {
		return errors.New("the kubeadmin password or the infra-env id is not valid")
	}
	return id.Tokens.Check()
}

// APISigner returns the PEM of the CA that signs the certificates of api and api-int.
func (id *Identity) APISigner() string { return id.Signers[serverSigners[0]].Certificate }

func newPassword() string { return grouped(rand.Text()) }

// grouped returns four groups of five characters of a text in base32, which hold 100 bits.
func grouped(text string) string {
	return strings.Join([]string{text[:5], text[5:10], text[10:15], text[15:20]}, "-")
}
