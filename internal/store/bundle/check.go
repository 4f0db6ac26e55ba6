package bundle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/bareboot/bareboot/internal/util/hint"
)

// Contents is the blobs of some images, and what is wrong with them.
type Contents struct {
	bundle *Bundle
	blobs  map[string]*usedBlob
}

type usedBlob struct {
	Descriptor
	// users are the names of the images that have it.
	users []string
	// below is set for a manifest.
	below   *Manifest
	problem *FileError
}

// Problem is a file that is missing or damaged.
type Problem struct {
	*FileError
	// Images are the names of those that cannot be pulled without it.
	Images []string
}

// Inspect reads the manifests of images, and compares the size of each file that they name. It reads no layer.
func (b *Bundle) Inspect(images []Image) (*Contents, error) {
	c := &Contents{bundle: b, blobs: map[string]*usedBlob{}}
	for _, image := range images {
		if err := c.add(image.Name(), Descriptor{Digest: image.Digest}, true); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// CheckSizes returns an error if Inspect finds a problem.
func (b *Bundle) CheckSizes(images []Image) error {
	contents, err := b.Inspect(images)
	if err != nil {
		return err
	}
	return contents.Err()
}

// CheckContent returns an error if Inspect or Verify finds a problem.
func (b *Bundle) CheckContent(ctx context.Context, images []Image, onProgress func(done, total int64)) error {
	contents, err := b.Inspect(images)
	if err != nil {
		return err
	}
	if err := contents.Verify(ctx, onProgress); err != nil {
		return err
	}
	return contents.Err()
}

func (c *Contents) add(user string, descriptor Descriptor, isManifest bool) error {
	blob := c.blobs[descriptor.Digest]
	if blob == nil {
		blob = &usedBlob{Descriptor: descriptor}
		c.blobs[descriptor.Digest] = blob
		if err := blob.record(c.look(blob, isManifest)); err != nil {
			return err
		}
	}
	if len(blob.users) > 0 && blob.users[len(blob.users)-1] == user {
		return nil
	}
	blob.users = append(blob.users, user)
	if blob.below == nil {
		return nil
	}
	for i, part := range slices.Concat(blob.below.Children, blob.below.Blobs) {
		if err := c.add(user, part, i < len(blob.below.Children)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Contents) look(blob *usedBlob, isManifest bool) error {
	if isManifest {
		manifest, err := c.bundle.Manifest(blob.Digest)
		if err == nil {
			manifest.Data, manifest.Children = nil, c.bundle.Children(manifest)
			blob.Descriptor, blob.below = manifest.Descriptor, &manifest
		}
		return err
	}
	file, err := c.bundle.Blob(blob.Digest)
	if err != nil {
		return err
	}
	defer file.Close()
	if file.Size() != blob.Size {
		return c.bundle.damaged(file.name, fmt.Errorf("it has %d bytes, and should have %d", file.Size(), blob.Size))
	}
	return nil
}

// record keeps a problem of the blob itself, and returns any other error.
func (u *usedBlob) record(err error) error {
	if errors.As(err, &u.problem) {
		return nil
	}
	return err
}

// Size returns that of all blobs, each counted once.
func (c *Contents) Size() (size int64) {
	for _, blob := range c.blobs {
		size += blob.Size
	}
	return size
}

// Unread returns the digests of the layers and configs that are there in the right size.
func (c *Contents) Unread() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.blobs)), func(digest string) bool {
		return c.blobs[digest].below != nil || c.blobs[digest].problem != nil
	})
}

// Verify reads every layer and config, and adds those with a wrong checksum to the problems.
func (c *Contents) Verify(ctx context.Context, onProgress func(done, total int64)) error {
	unread := c.Unread()
	var total int64
	for _, digest := range unread {
		total += c.blobs[digest].Size
	}
	meter := NewMeter(total, onProgress)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for _, digest := range unread {
		group.Go(func() error { return c.blobs[digest].record(c.bundle.Verify(ctx, digest, meter.Add)) })
	}
	return group.Wait()
}

// parallelReads is low, since the bundle may be on a spinning disk.
const parallelReads = 3

// Problems returns those found so far, by the file's name.
func (c *Contents) Problems() (problems []Problem) {
	for _, blob := range c.blobs {
		if blob.problem != nil {
			problems = append(problems, Problem{blob.problem, blob.users})
		}
	}
	slices.SortFunc(problems, func(a, b Problem) int { return strings.Compare(a.Name, b.Name) })
	return problems
}

// Err describes the first problem, and counts the others.
func (c *Contents) Err() error {
	problems := c.Problems()
	if len(problems) == 0 {
		return nil
	}
	others := ""
	if len(problems) > 1 {
		others = fmt.Sprintf(", and `bareboot bundle verify` names %d more files", len(problems)-1)
	}
	first := problems[0]
	return hint.Errorf("the bundle in %s is incomplete: for %s, %w%s", c.bundle.Dir, first.Images[0], first.FileError, others).
		WithHint("%s", c.bundle.Remedy())
}

// Meter adds up the bytes of parallel streams.
type Meter struct {
	mutex                 sync.Mutex
	done, reported, total int64
	report                func(done, total int64)
}

// NewMeter returns a meter that calls report, unless that is nil, for each MiB and at the end.
func NewMeter(total int64, report func(done, total int64)) *Meter {
	return &Meter{total: total, report: report}
}

// Add counts bytes. A stream that starts over takes its own back with a negative number.
func (m *Meter) Add(n int64) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.done += n
	if m.report != nil && n > 0 && m.done <= m.total && (m.done-m.reported >= 1<<20 || m.done == m.total) {
		m.reported = m.done
		m.report(m.done, m.total)
	}
}
