package release

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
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
	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/store/isocache"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/util/wait"
)

const userAgent = "bareboot"

// Client reads releases as the hosts will: with their credentials, mirrors and CAs.
type Client struct {
	Secret   pullsecret.Secret
	Mirrors  mirror.Rules
	CABundle []byte
	// AllowSource lets a repository whose mirrors all fail be read at its source.
	AllowSource bool
	// Insecure allows plain HTTP, and skips TLS verification.
	Insecure bool
	// Bundle, if set, takes the place of the network for the images that it has. An audit still asks where the hosts will.
	Bundle *bundle.Bundle
	// Direct has the addresses of registries, by host and port, that are reached without DNS or a proxy.
	Direct map[string]netip.AddrPort
	// IdleTimeout is how long a server may stay silent. Zero means 20 s.
	IdleTimeout time.Duration

	Cache isocache.Cache
	Log   *slog.Logger
	// Progress, if set, is called with the number of bytes downloaded.
	Progress func(done, total int64)

	// firstRetryPause replaces the default, for tests.
	firstRetryPause time.Duration
}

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

// locations returns where a repository may be read, in order.
func (c *Client) locations(repository string) []string {
	mirrors, blocked := c.Mirrors.For(repository)
	if len(mirrors) == 0 || c.AllowSource && !blocked {
		return append(mirrors, repository)
	}
	return mirrors
}

// eachLocation calls read on the bundle if that has the image, and else on the mirrors of a pull spec in order, until one works.
// Where the pull spec's tag is missing, otherTag is tried, unless it is empty.
func (c *Client) eachLocation(ctx context.Context, pullSpec, otherTag string, read func(*remote.Descriptor) error) error {
	if descriptor, err := c.getFromBundle(ctx, pullspec.Digest(pullSpec)); descriptor != nil || err != nil {
		if err == nil {
			err = read(descriptor)
		}
		return c.bundleError(ctx, pullSpec, err)
	}
	return c.tryLocations(ctx, pullSpec, func(location string) error {
		descriptor, err := c.get(ctx, location+strings.TrimPrefix(pullSpec, pullspec.Repository(pullSpec)))
		if otherTag != "" && statusOf(err) == http.StatusNotFound {
			descriptor, err = c.get(ctx, location+":"+otherTag)
		}
		if err != nil {
			return err
		}
		return read(descriptor)
	})
}

// tryLocations calls try with the repositories that may hold a pull spec, until one works.
func (c *Client) tryLocations(ctx context.Context, pullSpec string, try func(location string) error) error {
	var failures []failure
	reachedAny := false
	for _, location := range c.locations(pullspec.Repository(pullSpec)) {
		err := c.retry(ctx, location, func() error { return try(location) })
		if err == nil || isFinal(err) || ctx.Err() != nil {
			for _, failure := range failures {
				c.Log.Warn("Skipped " + failure.Error())
			}
			return err
		}
		failures = append(failures, failure{location, c.explain(location, err)})
		reachedAny = reachedAny || !isUnreachable(err)
	}
	if reachedAny {
		return c.cannotRead(pullSpec, failures)
	}
	return UnreachableError{c.cannotRead(pullSpec, failures)}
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

var errMustRestart = errors.New("the download cannot be resumed")

// isTransient reports a dropped connection or a server error.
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
		if err := wait.Sleep(ctx, c.retryPause(n)); err != nil {
			return err
		}
	}
}

func statusOf(err error) int {
	if rejected, ok := errors.AsType[*transport.Error](err); ok {
		return rejected.StatusCode
	}
	return 0
}

func (c *Client) get(ctx context.Context, pullSpec string) (*remote.Descriptor, error) {
	reference, options, err := c.reference(pullSpec, "pull")
	if err != nil {
		return nil, err
	}
	return remote.Get(reference, append(options, remote.WithContext(ctx))...)
}

func (c *Client) nameOptions(pullSpec string) []name.Option {
	if c.Insecure || isLoopback(pullspec.Host(pullSpec)) {
		return []name.Option{name.Insecure}
	}
	return nil
}

// reference prepares the library for some actions on a repository, such as "pull,push".
func (c *Client) reference(pullSpec, actions string) (name.Reference, []remote.Option, error) {
	reference, err := name.ParseReference(pullSpec, c.nameOptions(pullSpec)...)
	if err != nil {
		return nil, nil, err
	}
	// retry covers whole downloads, so the library need not try again on its own.
	return reference, []remote.Option{
		remote.WithTransport(c.registryTransport(reference.Context(), actions)),
		remote.WithUserAgent(userAgent),
		remote.WithRetryPredicate(func(error) bool { return false }),
		remote.WithRetryStatusCodes(http.StatusRequestTimeout),
	}, nil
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
	return finalError{hint.Errorf("the release is for architecture %s, and the hosts are %s (%s)", has, arch.OCI(wants), wants).
		WithHint("choose a release for them or a multi one, or correct the architecture in the config")}
}
