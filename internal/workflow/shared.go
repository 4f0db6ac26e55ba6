package workflow

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/util/memo"
)

// AskOnce shares a registry's answer to a question among the sites that reach it alike: with the same credentials, mirrors and CA.
func AskOnce[T any](o Options, client *release.Client, question string, ask func() (T, error)) (T, error) {
	if o.Shared == nil {
		return ask()
	}
	access, _ := json.Marshal([]any{client.Secret, client.Mirrors, client.CABundle, client.Direct}) // all are text
	return memo.Do(o.Shared, fmt.Sprintf("%s %s %p", question, site.Checksum(access), client.Bundle), ask)
}

// resolveOnce returns a copy, since fetching its base ISO may correct a release.
func (o Options) resolveOnce(ctx context.Context, client *release.Client, request release.Request) (*release.Release, error) {
	found, err := AskOnce(o, client, fmt.Sprint("resolve ", request), func() (*release.Release, error) {
		return client.Resolve(ctx, request)
	})
	if err != nil {
		return nil, err
	}
	return new(*found), nil
}

// FetchBaseISO returns the path of the release's live ISO in the cache.
func (o Options) FetchBaseISO(ctx context.Context, r Resolved) (string, error) {
	type fetched struct {
		path      string
		described release.BaseISO
	}
	base, err := AskOnce(o, r.Client, fmt.Sprint("fetch ", r.Release.Image, r.Release.BaseISO), func() (fetched, error) {
		path, err := r.Client.BaseISO(ctx, r.Release)
		return fetched{path, r.Release.BaseISO}, err
	})
	r.Release.BaseISO = base.described
	return base.path, err
}

func (o Options) openBundle(path string) (*bundle.Bundle, error) {
	return memo.Do(o.Shared, "open "+path, func() (*bundle.Bundle, error) { return bundle.Open(path) })
}

// CheckOnce shares the result of a check of a bundle.
func (o Options) CheckOnce(b *bundle.Bundle, name string, check func() error) error {
	_, err := memo.Do(o.Shared, fmt.Sprintf("check %p %s", b, name), func() (struct{}, error) { return struct{}{}, check() })
	return err
}
