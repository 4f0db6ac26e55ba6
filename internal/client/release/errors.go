package release

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/store/isocache"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/internal/util/option"
)

// finalError is a failure that another try, or another mirror, would repeat.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// UnreachableError is a failure to connect, which says nothing of what a registry holds.
type UnreachableError struct{ error }

// Unwrap returns the failure, which has a hint.
func (e UnreachableError) Unwrap() error { return e.error }

func isUnreachable(err error) bool {
	kind, _ := netcause.Of(err)
	kinds := []netcause.Kind{netcause.DNS, netcause.Refused, netcause.Timeout, netcause.NoRoute}
	return statusOf(err) == 0 && slices.Contains(kinds, kind)
}

// failure is why one location could not be read.
type failure struct {
	location string
	err      error
}

func (f failure) Error() string { return f.location + ": " + f.err.Error() }

func (f failure) Unwrap() error { return f.err }

// cannotRead lists the cause at each mirror, and joins their hints.
func (c *Client) cannotRead(pullSpec string, failures []failure) error {
	mirrors, blocked := c.Mirrors.For(pullspec.Repository(pullSpec))
	if len(mirrors) == 0 {
		return fmt.Errorf("cannot read %s: %w", pullSpec, failures[0].err)
	}
	var causes, hints []string
	for _, failure := range failures {
		cause, advice := hint.Split(failure)
		causes = append(causes, cause)
		if advice != "" && !slices.Contains(hints, advice) {
			hints = append(hints, advice)
		}
	}
	switch {
	case blocked:
		causes = append(causes, "The source was not tried: its policy is NeverContactSource")
	case !c.AllowSource:
		causes = append(causes, "The source was not tried")
		hints = append(hints, fmt.Sprintf("to try the source, use %s", option.AllowSource))
	}
	err := fmt.Errorf("cannot read %s from any mirror:\n  %s", pullSpec, strings.Join(causes, "\n  "))
	if len(hints) == 0 {
		return err
	}
	return hint.Wrap(err, strings.Join(hints, "; "))
}

func isFinal(err error) bool {
	return errors.As(err, &finalError{}) || errors.As(err, &isocache.Error{}) || errors.As(err, &bundle.WriteError{})
}

func statusOf(err error) int {
	if rejected, ok := errors.AsType[*transport.Error](err); ok {
		return rejected.StatusCode
	}
	return 0
}

// explain returns the cause with a hint. It does not quote the registry, which might echo credentials.
func (c *Client) explain(location string, err error) error {
	switch status := statusOf(err); {
	case status == http.StatusNotFound:
		return hint.New("the registry has no such image (not found)", "check the name, or mirror the whole release")
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return c.unauthorizedError(location)
	case status != 0:
		return hint.Errorf("the registry answers HTTP %d", status).WithHint("try again later, or check its log")
	}
	// Our own error wins over any that the library joins with it, as it does after trying both HTTPS and HTTP.
	if own, ok := errors.AsType[*hint.Error](err); ok {
		return own
	}
	switch kind, cause := netcause.Of(err); kind {
	case netcause.Other:
		return errors.New(cause)
	case netcause.TLS:
		return hint.New(cause, "the registry needs TLS, with its CA in additionalTrustBundle")
	default:
		return hint.New(cause, "check that the registry is up and that this machine reaches it, with HTTPS_PROXY if it needs one")
	}
}

func (c *Client) unauthorizedError(location string) error {
	host := pullspec.Host(location)
	entry, hasEntry := c.Secret.For(location)
	if _, _, hasCredentials := entry.Login(); hasCredentials {
		return hint.New("the registry refuses the credentials (unauthorized)", "check the pull secret's entry for "+host)
	}
	const message = "the registry requires credentials (unauthorized)"
	if hasEntry {
		return hint.New(message, "make the auth of "+host+" in the pull secret the base64 of user:password")
	}
	return hint.New(message, "add an entry for "+host+" to the pull secret")
}
