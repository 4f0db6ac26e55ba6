// Package netcause says in plain words why a connection failed.
package netcause

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
)

// Kind is a class of failure that has its own remedy.
type Kind int

// The kinds of failure.
const (
	Other Kind = iota
	DNS
	Refused
	Timeout
	NoRoute
	TLS
	Dropped
)

// Of returns the kind of a failure and a short description, without the URL.
func Of(err error) (Kind, string) {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return DNS, fmt.Sprintf("DNS does not resolve %s", dns.Name)
	}
	if verification, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
			return TLS, "its TLS certificate is signed by an unknown authority"
		}
		return TLS, "its TLS certificate is not valid: " + strings.TrimPrefix(verification.Err.Error(), "x509: ")
	}
	timeout, isNetError := errors.AsType[net.Error](err)
	// Error numbers differ between systems; their words do not.
	switch text := err.Error(); {
	case strings.Contains(text, "refused"):
		return Refused, "the connection is refused"
	case strings.Contains(text, "no route to host"), strings.Contains(text, "unreachable"):
		return NoRoute, "there is no route to it"
	case errors.Is(err, context.DeadlineExceeded), isNetError && timeout.Timeout():
		return Timeout, "the connection timed out"
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF), strings.Contains(text, "connection reset"):
		return Dropped, "the connection was cut short"
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if strings.Contains(err.Error(), "tls: ") || strings.Contains(err.Error(), "HTTPS client") {
		return TLS, "TLS fails: " + err.Error()
	}
	return Other, err.Error()
}
