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

	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/pkg/config"
)

// ErrUnreachable is wrapped by the error for a BMC that this machine cannot connect to.
var ErrUnreachable = errors.New("cannot reach the BMC")

// ErrUntrusted is wrapped by the error for a certificate that cannot be verified.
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
		text := each.MessageID + " " + each.Message + " " + strings.TrimPrefix(each.Resolution, "None.")
		parts = append(parts, strings.Join(strings.Fields(text), " "))
	}
	return strings.Join(parts, "; ")
}

// httpError is a reply that is not a success.
type httpError struct {
	reply
	detail string
}

// newHTTPError masks the secrets, since a BMC may echo them.
func newHTTPError(r reply, secrets ...string) error {
	var body struct {
		Error struct {
			Code, Message string
			Details       messages `json:"@Message.ExtendedInfo"`
		}
	}
	_ = json.Unmarshal(r.body, &body)
	detail := cmp.Or(body.Error.Details.String(), strings.TrimSpace(body.Error.Code+" "+body.Error.Message), http.StatusText(r.status))
	for _, secret := range secrets {
		if secret != "" {
			detail = strings.ReplaceAll(detail, secret, "<masked>")
		}
	}
	err := &httpError{r, detail}
	if advice := err.advice(); advice != "" {
		return hint.Wrap(err, advice)
	}
	return err
}

func (r *httpError) Error() string { return fmt.Sprintf("HTTP %d: %.600s", r.status, r.detail) }

func (r *httpError) advice() string {
	switch {
	case r.mentions("RAC0218"):
		return "close its other sessions, or wait up to 20 minutes"
	case r.mentions("RAC0720", "RAC0904"):
		return "check that the BMC reaches the image's URL, and that its virtual media is enabled"
	case r.mentions("licen"):
		return "virtual media needs a licence on this BMC"
	case r.status == http.StatusUnauthorized:
		return "check the BMC's username and password"
	case r.status == http.StatusForbidden:
		return "grant that user the privileges for power and virtual media"
	}
	return ""
}

// mentions searches the whole reply: vendors put a name in any of its fields.
func (r *httpError) mentions(words ...string) bool {
	body := strings.ToLower(string(r.body))
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(body, strings.ToLower(word)) })
}

func (r *httpError) isFinal() bool { return r.mentions("RAC0218", "licen") }

func (r *httpError) isBusy() bool {
	return r.status == http.StatusServiceUnavailable || r.status == http.StatusTooManyRequests ||
		r.mentions("SYS518", "InvalidOperationForSystemState", "UnableToModifyDuringSystemPOST", "RAC0679")
}

func (r *httpError) isRetryable(sent request) bool {
	switch {
	case r.isFinal():
		return false
	case r.isBusy():
		return true
	case r.status == http.StatusConflict:
		return sent.retriesConflict && r.mentions("ActionParameterValueConflict")
	}
	isServerError := r.status >= http.StatusInternalServerError && r.status != http.StatusNotImplemented
	return isServerError && (sent.method == http.MethodGet || sent.retriesServerErrors)
}

// statusOf returns the HTTP status of an error, or 0 if there was no reply.
func statusOf(err error) int {
	if rejected, ok := errors.AsType[*httpError](err); ok {
		return rejected.status
	}
	return 0
}

// explain gives a failed connection its cause and hint.
func (c *Client) explain(err error) error {
	if err == nil || statusOf(err) != 0 || errors.Is(err, context.Canceled) {
		return err
	}
	if mismatch, ok := errors.AsType[fingerprintError](err); ok {
		return hint.Wrap(mismatch, "check that the address is the right BMC's, and correct "+config.BMCFile)
	}
	kind, cause := netcause.Of(err)
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return hint.Errorf("%w: %s", ErrUntrusted, cause).WithHint(
			"in %s set caFile, or after checking it `fingerprint: %x`, or disableCertificateVerification: true",
			config.BMCFile, sha256.Sum256(untrusted.UnverifiedCertificates[0].Raw))
	}
	switch {
	case c.mayNeedLegacyTLS(kind, err):
		return hint.Wrap(&LegacyTLSError{Cause: cause},
			"if the BMC's firmware is old and cannot be updated, set legacyTLS: true for it in "+config.BMCFile)
	case kind == netcause.Other || kind == netcause.TLS:
		return errors.New(cause)
	}
	return hint.Errorf("%w: %s", ErrUnreachable, cause).
		WithHint("check its address, and this machine's route to the management network")
}

// LegacyTLSError is a failed handshake that the setting legacyTLS may fix.
type LegacyTLSError struct{ Cause string }

func (e *LegacyTLSError) Error() string { return e.Cause }

// mayNeedLegacyTLS also covers a BMC that hangs up on a handshake which it cannot serve.
func (c *Client) mayNeedLegacyTLS(kind netcause.Kind, err error) bool {
	isHTTPS := strings.HasPrefix(c.endpoint.Address.Origin, "https:")
	isLegacy := c.endpoint.TLS != nil && c.endpoint.TLS.MinVersion == tls.VersionTLS10
	if c.hasAnswered || !isHTTPS || isLegacy || errors.Is(err, http.ErrSchemeMismatch) {
		return false
	}
	return kind == netcause.TLS || kind == netcause.Dropped
}

// during adds the step to an error. It returns nil for nil.
func during(step string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", step, err)
}

// IsRefusedLogin reports whether the BMC rejected the credentials. Another try would count towards locking the account.
func IsRefusedLogin(err error) bool { return statusOf(err) == http.StatusUnauthorized }
