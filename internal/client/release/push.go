package release

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/util/hint"
)

// Pusher fills a registry from a bundle. What the registry has already is not sent.
type Pusher struct {
	client  *Client
	bundle  *bundle.Bundle
	pushers sync.Map
}

// NewPusher returns a pusher that has not connected yet.
func (c *Client) NewPusher(from *bundle.Bundle) *Pusher { return &Pusher{client: c, bundle: from} }

// Blob uploads a layer or a config to the first repository, and has the registry link it into the others.
// The numbers that it passes to onSent add up to the blob's size.
func (p *Pusher) Blob(ctx context.Context, repositories []string, blob bundle.Descriptor, onSent func(int64)) error {
	var sent atomic.Int64
	count := func(n int64) {
		after := sent.Add(n)
		onSent(min(after, blob.Size) - min(after-n, blob.Size))
	}
	source := &bundledLayer{bundle: p.bundle, blob: blob, onRead: count}
	layer, err := partial.CompressedToLayer(source)
	if err != nil {
		return err
	}
	for _, repository := range repositories {
		err := p.push(ctx, repository+"@"+blob.Digest, func(pusher *remote.Pusher, reference name.Reference) error {
			err := pusher.Upload(ctx, reference.Context(), layer)
			if readErr := source.failure(); err != nil && readErr != nil {
				return finalError{readErr}
			}
			if err == nil && repository == repositories[0] {
				layer = &remote.MountableLayer{Layer: layer, Reference: reference}
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	count(blob.Size)
	return nil
}

// Manifest uploads a manifest under a tag or its digest. All that it names must be there.
func (p *Pusher) Manifest(ctx context.Context, pullSpec string, manifest bundle.Manifest) error {
	return p.push(ctx, pullSpec, func(pusher *remote.Pusher, reference name.Reference) error {
		return pusher.Put(ctx, reference, rawManifest{manifest})
	})
}

func (p *Pusher) push(ctx context.Context, pullSpec string, send func(*remote.Pusher, name.Reference) error) error {
	c, repository := p.client, pullspec.Repository(pullSpec)
	err := c.retry(ctx, repository, func() error {
		reference, options, err := c.reference(pullSpec, "pull,push")
		if err != nil {
			return err
		}
		fresh, err := remote.NewPusher(options...)
		if err != nil {
			return err
		}
		stored, _ := p.pushers.LoadOrStore(repository, fresh)
		if err = send(stored.(*remote.Pusher), reference); err != nil {
			p.pushers.Delete(repository) // it would remember the failure
		}
		return err
	})
	if err == nil || isFinal(err) || ctx.Err() != nil {
		return err
	}
	return failure{"cannot push " + pullSpec, c.explainPush(repository, err)}
}

func (c *Client) explainPush(repository string, err error) error {
	switch status := statusOf(err); status {
	case http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusUnsupportedMediaType,
		http.StatusRequestEntityTooLarge:
		return hint.Errorf("the registry refuses it (HTTP %d)", status).
			WithHint("check that the project or organization exists, takes nested names and has room; the registry's log has the reason")
	}
	return c.explain(repository, err)
}

type rawManifest struct{ manifest bundle.Manifest }

func (m rawManifest) RawManifest() ([]byte, error) { return m.manifest.Data, nil }

func (m rawManifest) MediaType() (types.MediaType, error) {
	return types.MediaType(m.manifest.MediaType), nil
}

// bundledLayer is a blob as the registry library wants it.
// It remembers a failure of the bundle, which the library would blame on the network.
type bundledLayer struct {
	bundle *bundle.Bundle
	blob   bundle.Descriptor
	onRead func(int64)

	mutex sync.Mutex
	err   error
}

func (l *bundledLayer) Digest() (v1.Hash, error) { return v1.NewHash(l.blob.Digest) }

func (l *bundledLayer) Size() (int64, error) { return l.blob.Size, nil }

func (l *bundledLayer) MediaType() (types.MediaType, error) {
	return types.MediaType(l.blob.MediaType), nil
}

func (l *bundledLayer) Compressed() (io.ReadCloser, error) {
	stream, _, err := l.bundle.Verified(l.blob.Digest)
	if err != nil {
		return nil, l.fail(err)
	}
	return readCloser{readerFunc(func(p []byte) (int, error) {
		n, err := stream.Read(p)
		l.onRead(int64(n))
		if err != nil && !errors.Is(err, io.EOF) {
			return n, l.fail(err)
		}
		return n, err
	}), stream}, nil
}

func (l *bundledLayer) fail(err error) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.err = cmp.Or(l.err, err)
	return err
}

func (l *bundledLayer) failure() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.err
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
