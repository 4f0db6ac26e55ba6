package release

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/sync/errgroup"
)

// Audit asks for every image of a release where the hosts will pull it. It
// returns how many there are, and the tags of those that are missing.
func (c *Client) Audit(ctx context.Context, r *Release) (total int, missing []string, err error) {
	var references imageReferences
	err = c.eachLocation(ctx, r.Image, func(descriptor *remote.Descriptor) error {
		image, err := imageFor(descriptor, r.Request.Architecture)
		var text []byte
		if err == nil {
			err = scan(image, map[string]visitor{referencesFile: into(&text)}, func() bool { return text != nil })
		}
		return cmp.Or(err, json.Unmarshal(text, &references))
	})
	if err != nil {
		return 0, nil, err
	}
	tags, pullers := references.Spec.Tags, &pullers{client: c}
	isPresent := make([]bool, len(tags))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, tag := range tags {
		group.Go(func() (err error) {
			isPresent[i], err = c.has(ctx, pullers, tag.From.Name)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return 0, nil, err
	}
	for i, tag := range tags {
		if !isPresent[i] {
			missing = append(missing, tag.Name)
		}
	}
	slices.Sort(missing)
	return len(tags), missing, nil
}

func (c *Client) has(ctx context.Context, pullers *pullers, pullSpec string) (bool, error) {
	repository := Repository(pullSpec)
	var failure error
	for _, location := range c.locations(repository) {
		err := c.retry(ctx, location, func() error { return pullers.head(ctx, location+strings.TrimPrefix(pullSpec, repository)) })
		if err == nil {
			return true, nil
		} else if statusOf(err) != http.StatusNotFound {
			if failure = fmt.Errorf("%s: %s", location, c.explain(location, err)); isUnreachable(err) {
				failure = UnreachableError{failure}
			}
		}
	}
	return false, failure
}

// pullers logs in to each repository once.
type pullers struct {
	client       *Client
	byRepository sync.Map
}

func (p *pullers) head(ctx context.Context, pullSpec string) error {
	reference, options, err := p.client.reference(pullSpec)
	if err != nil {
		return err
	}
	fresh, err := remote.NewPuller(options...)
	if err != nil {
		return err
	}
	puller, _ := p.byRepository.LoadOrStore(Repository(pullSpec), fresh)
	if _, err = puller.(*remote.Puller).Head(ctx, reference); err != nil && statusOf(err) != http.StatusNotFound {
		p.byRepository.Delete(Repository(pullSpec)) // it would remember a failed login
	}
	return err
}
