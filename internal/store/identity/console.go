package identity

import (
	"crypto/sha256"
	"encoding/base32"
)

// ConsolePassword returns the password of core on hosts that are being added, which know no kubeadmin password.
// It follows from a token that their image holds anyway, so it changes with the tokens and needs no storing.
func (t Tokens) ConsolePassword() string {
	sum := sha256.Sum256([]byte("console " + t.User))
	return grouped(base32.StdEncoding.EncodeToString(sum[:]))
}
