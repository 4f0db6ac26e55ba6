package release

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/httplog"
	"github.com/bareboot/bareboot/internal/util/netcause"
)

// roundTripperFunc lets a function be one layer of a transport.
type roundTripperFunc func(*http.Request) (*http.Response, error)

func (f roundTripperFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// registryTransport reaches one repository. It logs in and follows redirects itself, since
// the registry library refuses the private addresses that a site's mirror points to.
func (c *Client) registryTransport(repository name.Repository, actions string) http.RoundTripper {
	next := c.baseTransport(repository.RegistryStr())
	if !c.Insecure {
		next = tlsOnly(next)
	}
	next = c.honorRetryAfter(next)
	return c.resumable(followRedirects(&authenticator{
		next: next, secret: c.Secret, host: repository.RegistryStr(), repository: repository.RepositoryStr(), actions: actions,
	}))
}

// downloadTransport reads files from a web server.
func (c *Client) downloadTransport(host string) http.RoundTripper {
	return c.resumable(followRedirects(c.honorRetryAfter(c.baseTransport(host))))
}

var errLinkLocal = hint.New("it points to a link-local address, which bareboot does not follow",
	"correct the server's external URL")

// baseTransport trusts the system's CAs and the bundle, and follows the proxy variables.
// Only the host that the user chose may be link-local, where clouds keep their credentials.
func (c *Client) baseTransport(chosenHost string) http.RoundTripper {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM(c.CABundle)
	type otherHostKey struct{}
	dialer := &net.Dialer{Timeout: 10 * time.Second}
	dialer.ControlContext = func(ctx context.Context, _, address string, _ syscall.RawConn) error {
		if ctx.Value(otherHostKey{}) != nil && isLinkLocal(hostname(address)) {
			return errLinkLocal
		}
		return nil
	}
	direct := netcause.Transport(&http.Transport{
		Proxy: func(request *http.Request) (*url.URL, error) {
			if c.Direct[dialedAs(request.URL)].IsValid() {
				return nil, nil
			}
			return http.ProxyFromEnvironment(request)
		},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if known := c.Direct[address]; known.IsValid() {
				address = known.String()
			}
			return dialer.DialContext(ctx, network, address)
		},
		MaxIdleConnsPerHost: MaxParallel,
		TLSClientConfig:     &tls.Config{RootCAs: roots, InsecureSkipVerify: c.Insecure},
		TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout:     30 * time.Second,
		DisableCompression:  true,
	})
	next := httplog.Transport(c.withStallLimit(direct), func() *slog.Logger { return c.Log })
	return roundTripperFunc(func(request *http.Request) (*http.Response, error) {
		switch target := request.URL.Hostname(); {
		case strings.EqualFold(target, hostname(chosenHost)):
			return next.RoundTrip(request)
		case isLinkLocal(target): // the dialer would see only a proxy
			return nil, errLinkLocal
		}
		return next.RoundTrip(request.WithContext(context.WithValue(request.Context(), otherHostKey{}, true)))
	})
}

func hostname(hostAndPort string) string { return (&url.URL{Host: hostAndPort}).Hostname() }

func isLinkLocal(host string) bool {
	address, _ := netip.ParseAddr(host)
	return address.Unmap().IsLinkLocalUnicast()
}

func isLoopback(hostAndPort string) bool {
	address, _ := netip.ParseAddr(hostname(hostAndPort))
	return hostname(hostAndPort) == "localhost" || address.IsLoopback()
}

// origin is the same for all spellings of a URL's scheme, host and port.
func origin(address *url.URL) string { return address.Scheme + "://" + dialedAs(address) }

func dialedAs(address *url.URL) string {
	defaultPort := "80"
	if address.Scheme == "https" {
		defaultPort = "443"
	}
	port := cmp.Or(address.Port(), defaultPort)
	return net.JoinHostPort(strings.ToLower(address.Hostname()), port)
}

var errPlainHTTP = errors.New("plain HTTP is used on loopback only")

// tlsOnly keeps credentials off the wire: the registry library would fall back
// to plain HTTP for any private address.
func tlsOnly(next http.RoundTripper) http.RoundTripper {
	return roundTripperFunc(func(request *http.Request) (*http.Response, error) {
		isBlobRedirect := request.Response != nil && request.Header.Get("Authorization") == ""
		if request.URL.Scheme == "http" && !isLoopback(request.URL.Host) && !isBlobRedirect {
			return nil, errPlainHTTP
		}
		return next.RoundTrip(request)
	})
}

const redirectLimit = 10

var errRedirectLoop = hint.Errorf("it redirects more than %d times, probably in a loop", redirectLimit).
	WithHint("correct the server's external URL")

// followRedirects follows redirects. A request's credentials go to its own origin only.
func followRedirects(next http.RoundTripper) http.RoundTripper {
	client := &http.Client{Transport: next, CheckRedirect: func(request *http.Request, via []*http.Request) error {
		if len(via) > redirectLimit {
			return errRedirectLoop
		}
		request.Header.Del("Referer") // it may hold a signed query
		if origin(request.URL) != origin(via[0].URL) {
			request.Header.Del("Authorization")
		}
		return nil
	}}
	return roundTripperFunc(func(request *http.Request) (*http.Response, error) {
		response, err := client.Do(request)
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			return nil, wrapped.Err // its URL may be a signed one
		}
		return response, err
	})
}
