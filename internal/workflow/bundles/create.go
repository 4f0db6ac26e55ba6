package bundles

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/arch"
	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/util/bytesize"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow"
)

// Request says what Create adds to a bundle. With neither releases nor images, it only repairs.
type Request struct {
	Access
	Dir string
	// Releases are versions or pull specs, and Images are pull specs.
	Releases, Images []string
	// Architecture is that of the hosts. The default is x86_64.
	Architecture string
	// SignatureStores replace the public ones. SignatureKeys are files, whose keys count beside the built-in ones.
	SignatureStores, SignatureKeys []string
}

// creation is a run of Create.
type creation struct {
	workflow.Options
	request Request
	client  *release.Client
	session *release.Session
	writer  *bundle.Writer
	plan    *plan
}

// Create copies releases and images into a bundle, and repairs what it has. It goes on from wherever an earlier run stopped.
func Create(ctx context.Context, options workflow.Options, request Request) (Listing, error) {
	options = options.WithDefaults()
	request.Architecture = arch.RPM(cmp.Or(request.Architecture, "x86_64"))
	if err := request.check(); err != nil {
		return Listing{}, err
	}
	client, err := request.client(options)
	if err != nil {
		return Listing{}, err
	}
	keys, err := readKeys(request.SignatureKeys)
	if err != nil {
		return Listing{}, err
	}
	writer, err := bundle.Create(ctx, request.Dir, func() { options.Infof("Waiting for another run that writes to %s", request.Dir) })
	if err != nil {
		return Listing{}, err
	}
	defer writer.Close()
	c := &creation{Options: options, request: request, client: client, session: client.NewSession(), writer: writer}
	c.plan = newPlan(writer, c.session)
	for _, step := range []func(context.Context) error{
		c.dropDamaged, c.planImages, func(ctx context.Context) error { return c.planSignatures(ctx, keys) },
		c.checkSpace, c.download, c.commit,
	} {
		if err := step(ctx); err != nil {
			return Listing{}, err
		}
	}
	return List(request.Dir, request.SignatureKeys...)
}

func (r Request) check() error {
	if !slices.Contains([]string{"x86_64", "aarch64", "ppc64le", "s390x"}, r.Architecture) {
		return hint.Errorf("unknown architecture %q", r.Architecture).
			WithHint("use x86_64, aarch64, ppc64le or s390x; for all four, name the release as in 4.20.2-multi")
	}
	for _, name := range r.Releases {
		if err := release.CheckName(name); err != nil {
			return err
		}
	}
	for _, name := range r.Images {
		if image := extraImage(name); !pullspec.IsValid(image.Source) || !hasHost(image.Source) {
			return hint.Errorf("%q is not the full name of an image", name).
				WithHint("name its registry too, as in registry.redhat.io/rhel9/support-tools:latest")
		}
	}
	if len(r.Releases)+len(r.Images) > 0 {
		return nil
	}
	if _, err := bundle.Open(r.Dir); err != nil {
		message, _ := hint.Split(err)
		return hint.Errorf("%s", message).WithHint("say what it is to hold, with %s or %s", option.Release, option.BundleImages)
	}
	return nil
}

func hasHost(pullSpec string) bool {
	host := pullspec.Host(pullSpec)
	return strings.ContainsAny(host, ".:") || host == "localhost"
}

func extraImage(name string) bundle.Image {
	name = strings.TrimPrefix(name, "docker://")
	if name == pullspec.Repository(name) {
		name += ":latest"
	}
	return bundle.Extra(name)
}

func (c *creation) dropDamaged(ctx context.Context) error {
	if c.writer.LostIndex != nil {
		message, _ := hint.Split(c.writer.LostIndex)
		c.Warnf("%s; the new one lists only what you name now", message)
	}
	onStart := func(size int64) { c.Infof("Checking the %s that %s has", bytesize.Format(size), c.request.Dir) }
	dropped, err := c.writer.DropDamaged(ctx, onStart, c.OnDownload)
	for _, name := range dropped {
		c.Warnf("%s was damaged, and is fetched again", name)
	}
	return err
}

// planImages reads the manifests of all that the bundle is to have, which includes all that it lists.
func (c *creation) planImages(ctx context.Context) error {
	var asked []bundle.Image
	for _, name := range c.request.Releases {
		images, err := c.imagesOf(ctx, name)
		if err != nil {
			return err
		}
		asked = append(asked, images...)
	}
	for _, name := range c.request.Images {
		asked = append(asked, extraImage(name))
	}
	if err := c.refuseClashes(asked); err != nil {
		return err
	}
	if err := c.plan.add(ctx, asked, true); err != nil {
		return err
	}
	others := slices.DeleteFunc(c.writer.Images(), c.plan.has)
	return c.plan.add(ctx, others, false)
}

// imagesOf returns a release's own image and its components.
func (c *creation) imagesOf(ctx context.Context, name string) ([]bundle.Image, error) {
	architecture := cmp.Or(release.ArchitectureOf(name), c.request.Architecture)
	request, err := c.client.Newest(ctx, release.Request{Name: name, Architecture: architecture})
	if err != nil {
		return nil, err
	}
	source, err := request.PullSpec()
	if err != nil {
		return nil, err
	}
	top, err := c.session.Manifest(ctx, source)
	if err != nil {
		return nil, err
	}
	// If the bundle has the release's own image whole, it is read from there.
	reader := *c.client
	if known := bundle.Extra(pullspec.Repository(source) + "@" + top.Digest); c.writer.CheckSizes([]bundle.Image{known}) == nil {
		reader.Bundle = c.writer.Bundle
	}
	found, components, err := reader.ResolveAt(ctx, request, pullspec.Repository(source)+"@"+top.Digest)
	if err != nil {
		return nil, err
	}
	if found.IsMulti {
		request.Architecture = "multi"
	}
	own := bundle.NewRelease(found.Version.String(), request.Architecture, source, top.Digest)
	c.Infof("Release %s: %d images", own.Tag, len(components))
	c.plan.releases = append(c.plan.releases, found)
	images := []bundle.Image{own.Image}
	for _, name := range slices.Sorted(maps.Keys(components)) {
		component := own.Component(name, components[name])
		if !component.IsValid() {
			return nil, hint.Errorf("release %s names no image by digest for %q", own.Tag, name).
				WithHint("hosts use a mirror only for digests, so build the release with `oc adm release new`")
		}
		images = append(images, component)
	}
	return images, nil
}

// refuseClashes keeps one image from taking another's name on the mirror. Only an image's own tag may move.
func (c *creation) refuseClashes(asked []bundle.Image) error {
	byName := map[string]bundle.Image{}
	for _, image := range slices.Concat(c.writer.Images(), asked) {
		other, isTaken := byName[image.Name()]
		byName[image.Name()] = image
		switch {
		case !isTaken, other.Digest == image.Digest && image.Digest != "":
		case image.IsOfRelease() && image.Digest != "":
			return hint.Errorf("the bundle has another build as %s, which a cluster may run", image.Name()).
				WithHint("give this one a bundle of its own")
		case pullspec.Repository(other.Source) != pullspec.Repository(image.Source):
			return hint.Errorf("%s and %s would both be %s on the mirror", other.Source, image.Source, image.Name()).
				WithHint("name one of them by its digest")
		}
	}
	return nil
}

func (c *creation) checkSpace(context.Context) error {
	free, block, err := c.writer.FreeSpace()
	total, lacking, files := c.plan.sizes()
	if err != nil { // some network file systems do not tell
		c.Infof("The bundle takes %s, of which %s are to be fetched", bytesize.Format(total), bytesize.Format(lacking))
		return nil
	}
	c.Infof("The bundle takes %s, of which %s are to be fetched. Its disk has %s free",
		bytesize.Format(total), bytesize.Format(lacking), bytesize.Format(free))
	const perIndexEntry = 1 << 10
	if needed := lacking + (files+4)*block + int64(len(c.plan.images))*perIndexEntry; needed > free {
		return hint.Errorf("the disk of %s is too small: the bundle needs %s more, and %s are free",
			c.request.Dir, bytesize.Format(needed), bytesize.Format(free)).WithHint("make room, or use another disk")
	}
	return nil
}

// parallelDownloads hides a registry's latency, and costs about a MiB each.
const parallelDownloads = 12

func (c *creation) download(ctx context.Context) error {
	_, lacking, _ := c.plan.sizes()
	meter := bundle.NewMeter(lacking, c.OnDownload)
	return inParallel(ctx, parallelDownloads, c.plan.lacking(), func(ctx context.Context, blob plannedBlob) error {
		download, err := c.writer.Begin(blob.Descriptor, meter)
		if err != nil {
			return err
		}
		defer download.Close()
		return c.session.Download(ctx, blob.repository, download)
	})
}

// commit writes the manifests after their blobs, and the index after both.
func (c *creation) commit(ctx context.Context) error {
	manifests := slices.Collect(maps.Values(c.plan.manifests))
	err := inParallel(ctx, parallelDownloads, manifests, func(_ context.Context, manifest bundle.Manifest) error {
		if _, isLacking := c.writer.Lacks(manifest.Descriptor); !isLacking {
			return nil
		}
		return c.writer.PutManifest(manifest)
	})
	if err != nil {
		return err
	}
	for digest, signatures := range c.plan.signatures {
		if err := c.writer.PutSignatures(digest, signatures); err != nil {
			return err
		}
	}
	c.writer.Add(slices.Collect(maps.Values(c.plan.images))...)
	return c.writer.Commit()
}
