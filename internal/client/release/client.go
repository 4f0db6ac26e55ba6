package release

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/bareboot/bareboot/internal/format/arch"
	"github.com/bareboot/bareboot/internal/format/mirror"
	"github.com/bareboot/bareboot/internal/format/pullsecret"
	"github.com/bareboot/bareboot/internal/store/isocache"
	"github.com/bareboot/bareboot/internal/util/netcause"
)

const userAgent = "bareboot"

// Client reads releases as the hosts will: with their credentials, mirrors and CAs.
type Client struct {
	Secret   pullsecret.Secret
	Mirrors  mirror.Rules
	CABundle []byte
	// AllowSource lets a repository whose mirrors all fail be read at its source.
	AllowSource bool
	// Insecure allows plain HTTP and any certificate.
	Insecure bool
	// IdleTimeout is how long a server may stay silent. Zero means 20 s.
	IdleTimeout time.Duration

	Cache isocache.Cache
	Log   *slog.Logger
	// Progress, if set, hears how many bytes of a download are done.
	Progress func(done, total int64)
}

// finalError is a failure that another try, or another mirror, would repeat.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// explainedError has its cause and remedy already. It counts before any other error
// that the library joins with it, as it does after trying both HTTPS and HTTP.
type explainedError struct{ error }

func explained(format string, args ...any) error { return explainedError{fmt.Errorf(format, args...)} }

// UnreachableError is a failure to connect, which says nothing of what a registry holds.
type UnreachableError struct{ error }

func isUnreachable(err error) bool {
	kind, _ := netcause.Of(err)
	return statusOf(err) == 0 && slices.Contains([]netcause.Kind{netcause.DNS, netcause.Refused, netcause.Timeout, netcause.NoRoute}, kind)
}

// locations returns where a repository may be read, in order.
func (c *Client) locations(repository string) []string {
	mirrors, blocked := c.Mirrors.For(repository)
	if len(mirrors) == 0 || c.AllowSource && !blocked {
		return append(mirrors, repository)
	}
	return mirrors
}

// eachLocation calls read on the mirrors of a pull spec in order, until one works.
// Where the pull spec's tag is missing, otherTag is tried, unless it is empty.
func (c *Client) eachLocation(ctx context.Context, pullSpec, otherTag string, read func(*remote.Descriptor) error) error {
	repository := Repository(pullSpec)
	var failures []string
	reachedAny := false
	for _, location := range c.locations(repository) {
		err := c.retry(ctx, location, func() error {
			descriptor, err := c.get(ctx, location+strings.TrimPrefix(pullSpec, repository))
			if otherTag != "" && statusOf(err) == http.StatusNotFound {
				descriptor, err = c.get(ctx, location+":"+otherTag)
			}
			if err != nil {
				return err
			}
			return read(descriptor)
		})
		if err == nil || isFinal(err) || ctx.Err() != nil {
			for _, failure := range failures {
				c.Log.Warn("Skipped " + failure)
			}
			return err
		}
		failures = append(failures, location+": "+c.explain(location, err))
		reachedAny = reachedAny || !isUnreachable(err)
	}
	if reachedAny {
		return c.cannotRead(pullSpec, failures)
	}
	return UnreachableError{c.cannotRead(pullSpec, failures)}
}

func (c *Client) cannotRead(pullSpec string, failures []string) error {
	repository := Repository(pullSpec)
	switch mirrors, blocked := c.Mirrors.For(repository); {
	case len(mirrors) == 0:
		return fmt.Errorf("cannot read %s%s", pullSpec, strings.TrimPrefix(failures[0], repository))
	case blocked:
		failures = append(failures, "The source was not tried: its policy is NeverContactSource")
	case !c.AllowSource:
		failures = append(failures, "The source was not tried; --allow-source permits that")
	}
	return fmt.Errorf("cannot read %s from any mirror:\n  %s", pullSpec, strings.Join(failures, "\n  "))
}

func isFinal(err error) bool {
	return errors.As(err, &finalError{}) || errors.As(err, &isocache.Error{})
}

var errMustRestart = errors.New("the download cannot be resumed")

// isTransient reports a cut connection or a server's error.
func isTransient(err error) bool {
	kind, _ := netcause.Of(err)
	return statusOf(err) >= 500 || kind == netcause.Dropped
}

// retry starts again after a transient failure, and once after a timeout.
func (c *Client) retry(ctx context.Context, location string, try func() error) error {
	const tries = 4
	for n := 1; ; n++ {
		err := try()
		if err == nil || n == tries || isFinal(err) || ctx.Err() != nil {
			return err
		}
		kind, cause := netcause.Of(err)
		if !isTransient(err) && !errors.Is(err, errMustRestart) && (kind != netcause.Timeout || n > 1) {
			return err
		}
		if status := statusOf(err); status != 0 {
			cause = fmt.Sprintf("HTTP %d", status)
		}
		c.Log.Warn(fmt.Sprintf("%s: %s; trying again", location, cause))
		if err := sleep(ctx, retryPause(n)); err != nil {
			return err
		}
	}
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		return refusal.StatusCode
	}
	return 0
}

func (c *Client) get(ctx context.Context, pullSpec string) (*remote.Descriptor, error) {
	reference, options, err := c.reference(pullSpec)
	if err != nil {
		return nil, err
	}
	return remote.Get(reference, append(options, remote.WithContext(ctx))...)
}

func (c *Client) reference(pullSpec string) (name.Reference, []remote.Option, error) {
	var options []name.Option
	if c.Insecure || isLoopback(Host(pullSpec)) {
		options = append(options, name.Insecure)
	}
	reference, err := name.ParseReference(pullSpec, options...)
	if err != nil {
		return nil, nil, err
	}
	repository := reference.Context()
	// retry covers whole downloads, so the library need not try again on its own.
	return reference, []remote.Option{
		remote.WithTransport(c.registryTransport(repository.RegistryStr(), repository.RepositoryStr())), remote.WithUserAgent(userAgent),
		remote.WithRetryPredicate(func(error) bool { return false }), remote.WithRetryStatusCodes(http.StatusRequestTimeout),
	}, nil
}

// explain gives the cause and the remedy. It does not quote the registry, which might echo credentials.
func (c *Client) explain(location string, err error) string {
	host := Host(location)
	entry, hasEntry := c.Secret.For(location)
	_, _, hasLogin := entry.Login()
	switch status := statusOf(err); {
	case status == http.StatusNotFound:
		return "the registry has no such image (not found); check the name, or mirror the whole release"
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		switch {
		case hasLogin:
			return fmt.Sprintf("the registry refuses the credentials (unauthorized); check the pull secret's entry for %s", host)
		case hasEntry:
			return fmt.Sprintf("the registry wants credentials (unauthorized); make the auth of %s in the pull secret the base64 of user:password", host)
		}
		return fmt.Sprintf("the registry wants credentials (unauthorized); add an entry for %s to the pull secret", host)
	case status != 0:
		return fmt.Sprintf("the registry answers HTTP %d; try again later, or check its log", status)
	}
	if own, ok := errors.AsType[explainedError](err); ok {
		return own.Error()
	}
	switch kind, cause := netcause.Of(err); kind {
	case netcause.Other:
		return cause
	case netcause.TLS:
		return cause + "; the registry needs TLS, with its CA in additionalTrustBundle"
	default:
		return cause + "; check that the registry is up and that this machine reaches it, with HTTPS_PROXY if it needs one"
	}
}

// imageFor returns the image of a descriptor, or the one in an index for the hosts' architecture.
func imageFor(descriptor *remote.Descriptor, architecture string) (v1.Image, error) {
	if !descriptor.MediaType.IsIndex() {
		return descriptor.Image()
	}
	index, err := descriptor.ImageIndex()
	if err != nil {
		return nil, err
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	var present []string
	for _, child := range manifest.Manifests {
		if child.Platform == nil || child.Platform.OS != "linux" {
			continue
		}
		if child.Platform.Architecture == arch.OCI(architecture) {
			return index.Image(child.Digest)
		}
		present = append(present, child.Platform.Architecture)
	}
	return nil, wrongArchitecture(strings.Join(present, ", "), architecture)
}

func wrongArchitecture(has, wants string) error {
	return finalError{fmt.Errorf("the release is for architecture %s, and the hosts are %s (%s); choose a release for them or a multi one, or correct the architecture in the config", has, arch.OCI(wants), wants)}
}
