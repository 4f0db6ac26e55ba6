// Package netcause classifies a failed connection, and describes it in plain words.
package netcause

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"sync/atomic"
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
		return DNS, "DNS does not resolve " + dns.Name
	}
	if verification, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		if errors.As(err, new(x509.UnknownAuthorityError)) {
			return TLS, "its TLS certificate is signed by an unknown authority"
		}
		return TLS, "its TLS certificate is not valid: " + verification.Err.Error()
	}
	switch {
	case isAny(err, refusedErrors...):
		return Refused, "the connection is refused"
	case isAny(err, noRouteErrors...):
		return NoRoute, "there is no route to it"
	case isTimeout(err):
		return Timeout, "the connection timed out"
	case isAny(err, io.EOF, io.ErrUnexpectedEOF), isAny(err, droppedErrors...):
		return Dropped, "the connection was cut short"
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if isTLS(err) {
		return TLS, "the TLS handshake failed: " + err.Error()
	}
	return Other, err.Error()
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

func isTimeout(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return errors.Is(err, context.DeadlineExceeded) || ok && netErr.Timeout()
}

func isTLS(err error) bool {
	// crypto/tls reports an alert as one of these two operations.
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "remote error" || op.Op == "local error") {
		return true
	}
	return errors.Is(err, http.ErrSchemeMismatch) ||
		errors.As(err, new(tls.RecordHeaderError)) || errors.As(err, new(tls.AlertError)) || errors.As(err, new(handshakeError))
}

// handshakeError marks an error of a TLS handshake that has no type of its own.
type handshakeError struct{ error }

func (e handshakeError) Unwrap() error { return e.error }

// Transport lets Of recognize every failed TLS handshake of next. Without it Of misses those
// that crypto/tls reports only in words, such as an old server's choice of TLS 1.0.
func Transport(next http.RoundTripper) http.RoundTripper { return transport{next} }

type transport struct{ next http.RoundTripper }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	var hasHandshakeFailed atomic.Bool
	ctx := httptrace.WithClientTrace(request.Context(), &httptrace.ClientTrace{
		TLSHandshakeDone: func(_ tls.ConnectionState, err error) { hasHandshakeFailed.Store(err != nil) },
	})
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	if err == nil || !hasHandshakeFailed.Load() || ctx.Err() != nil {
		return response, err
	}
	if kind, _ := Of(err); kind == Other {
		return nil, handshakeError{err}
	}
	return nil, err
}

// IsAddressInUse reports a failure to listen on a port that another socket has.
func IsAddressInUse(err error) bool { return errors.Is(err, inUseError) }

// IsAddressNotLocal reports a failure to listen on an address that this machine does not have.
func IsAddressNotLocal(err error) bool { return errors.Is(err, notLocalError) }
