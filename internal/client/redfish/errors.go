package redfish

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/pkg/config"
)

// ErrUnreachable is wrapped by the error for a BMC that this machine cannot connect to.
var ErrUnreachable = errors.New("cannot reach the BMC")

// ErrUntrusted is wrapped by the error for a certificate that nothing vouches for.
var ErrUntrusted = errors.New("the BMC is not trusted")

type message struct{ MessageID, Message, Resolution string }

// messages is a list that some BMCs send as one object.
type messages []message

func (m *messages) UnmarshalJSON(data []byte) error {
	var one message
	if json.Unmarshal(data, &one) == nil {
		*m = messages{one}
		return nil
	}
	_ = json.Unmarshal(data, (*[]message)(m)) // what cannot be read is left out
	return nil
}

func (m messages) String() string {
	var parts []string
	for _, each := range m {
		parts = append(parts, strings.Join(strings.Fields(each.MessageID+" "+each.Message+" "+strings.TrimPrefix(each.Resolution, "None.")), " "))
	}
	return strings.Join(parts, "; ")
}

// refusal is a reply that is no success.
type refusal struct {
	reply
	said string
}

func newRefusal(r reply, secrets ...string) *refusal {
	var body struct {
		Error struct {
			Code, Message string
			Details       messages `json:"@Message.ExtendedInfo"`
		}
	}
	_ = json.Unmarshal(r.body, &body)
	said := cmp.Or(body.Error.Details.String(), strings.TrimSpace(body.Error.Code+" "+body.Error.Message), http.StatusText(r.status))
	for _, secret := range secrets {
		if secret != "" {
			said = strings.ReplaceAll(said, secret, "<masked>")
		}
	}
	return &refusal{r, said}
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("HTTP %d: %.600s", r.status, r.said)
	switch {
	case r.mentions("RAC0218"):
		return text + "; close its other sessions, or wait up to 20 minutes"
	case r.mentions("RAC0720", "RAC0904"):
		return text + "; check that the BMC reaches the image's URL, and that its virtual media is enabled"
	case r.mentions("licen"):
		return text + "; virtual media needs a licence on this BMC"
	case r.status == http.StatusUnauthorized:
		return text + "; check the BMC's username and password"
	case r.status == http.StatusForbidden:
		return text + "; give that user the rights for power and virtual media"
	}
	return text
}

// mentions searches the whole reply: vendors put a name in any of its fields.
func (r *refusal) mentions(words ...string) bool {
	body := strings.ToLower(string(r.body))
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(body, strings.ToLower(word)) })
}

func (r *refusal) isFinal() bool { return r.mentions("RAC0218", "licen") }

func (r *refusal) isBusy() bool {
	return r.status == http.StatusServiceUnavailable || r.status == http.StatusTooManyRequests ||
		r.mentions("SYS518", "InvalidOperationForSystemState", "UnableToModifyDuringSystemPOST", "RAC0679")
}

func statusOf(err error) int {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.status
	}
	return 0
}

// explain gives a failed connection its cause and remedy.
func (c *Client) explain(err error) error {
	if err == nil || statusOf(err) != 0 || errors.Is(err, context.Canceled) {
		return err
	}
	kind, cause := netcause.Of(err)
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w: %s; in %s give caFile, or after checking it `fingerprint: %x`, or disableCertificateVerification: true",
			ErrUntrusted, cause, config.BMCFile, sha256.Sum256(untrusted.UnverifiedCertificates[0].Raw))
	}
	switch {
	case errors.Is(err, errFingerprint):
		return fmt.Errorf("%s; check that the address is the right BMC's, and correct %s", cause, config.BMCFile)
	case c.mayNeedLegacyTLS(kind, err):
		return &LegacyTLSError{Cause: cause}
	case kind == netcause.Other || kind == netcause.TLS:
		return errors.New(cause)
	}
	return fmt.Errorf("%w: %s; check its address, and this machine's route to the management network", ErrUnreachable, cause)
}

// LegacyTLSError is a failed handshake that the setting legacyTLS may cure.
type LegacyTLSError struct{ Cause string }

func (e *LegacyTLSError) Error() string {
	return fmt.Sprintf("%s; if the BMC's firmware is old and cannot be updated, set legacyTLS: true for it in %s", e.Cause, config.BMCFile)
}

// mayNeedLegacyTLS also covers a BMC that hangs up on a handshake which it cannot serve.
func (c *Client) mayNeedLegacyTLS(kind netcause.Kind, err error) bool {
	isModernTLS := strings.HasPrefix(c.endpoint.Address.Origin, "https:") && (c.endpoint.TLS == nil || c.endpoint.TLS.MinVersion != tls.VersionTLS10)
	return c.api == nil && isModernTLS && !errors.Is(err, http.ErrSchemeMismatch) && (kind == netcause.TLS || kind == netcause.Dropped)
}

// during names the step of an error.
func during(step string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", step, err)
}

// IsRefusedLogin reports whether another try would only count towards locking the account.
func IsRefusedLogin(err error) bool { return statusOf(err) == http.StatusUnauthorized }
