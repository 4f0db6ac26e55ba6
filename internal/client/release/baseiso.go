package release

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/bareboot/bareboot/internal/store/isocache"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
)

const useBaseISO = "use " + string(option.BaseISO) + " with a CoreOS live ISO"

// BaseISO returns the path of the release's live ISO in the cache, fetching it
// if need be. It corrects r.BaseISO where the ISO is not the one described.
func (c *Client) BaseISO(ctx context.Context, r *Release) (string, error) {
	if path, ok := c.Cache.Find(r.BaseISO.SHA256); ok {
		return path, nil
	}
	pullSpec := r.Components[osImages]
	if pullSpec == "" {
		return "", hint.Errorf("release %s has no image %s", r.Version, osImages).WithHint(useBaseISO)
	}
	source := pullSpec + r.BaseISO.Path
	download, err := c.Cache.Begin(ctx, source, c.onWait)
	if err != nil {
		return "", err
	}
	defer download.Close()
	if path, sum, ok := c.Cache.FindSource(source); ok && strings.Contains(pullSpec, "@") {
		c.recordISO(r, BaseISO{SHA256: sum})
		return path, nil
	}
	c.Log.Info("Fetching the base ISO from the release")
	var found BaseISO
	err = c.eachLocation(ctx, pullSpec, "", func(descriptor *remote.Descriptor) (err error) {
		found, err = c.extract(descriptor, r, download)
		return err
	})
	if err != nil {
		return "", err
	}
	c.recordISO(r, found)
	return download.Keep(found.SHA256)
}

func (c *Client) onWait() { c.Log.Info("Waiting for another run that is fetching the same base ISO") }

// recordISO records an ISO that the release's own list does not describe. The two may differ in real releases.
func (c *Client) recordISO(r *Release, found BaseISO) {
	if found.SHA256 == r.BaseISO.SHA256 {
		return
	}
	if r.BaseISO.SHA256 != "" {
		c.Log.Warn(fmt.Sprintf("The ISO in %s has checksum %s, and the release lists %s; using the former",
			osImages, found.SHA256, r.BaseISO.SHA256))
	}
	found.Path = r.BaseISO.Path
	r.BaseISO = found
	if r.check() != nil {
		r.BaseISO.URL, r.BaseISO.RootfsURL = "", ""
	}
}

// The prefixes of the file names in machine-os-images.
const plainPrefix, version10Prefix = "/coreos/coreos", "/coreos/coreos10"

func isoPath(prefix, architecture string) string { return prefix + "-" + architecture + ".iso" }

// isoPaths returns where the ISO may be, the likeliest first. OKD has one stream,
// whose name changed at a point that its version does not tell.
func (r *Release) isoPaths() []string {
	paths := []string{r.BaseISO.Path}
	for _, prefix := range []string{plainPrefix, version10Prefix} {
		if path := isoPath(prefix, r.Request.Architecture); r.Version.IsOKD() && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// extract streams the ISO into the download and verifies it.
func (c *Client) extract(descriptor *remote.Descriptor, r *Release, download *isocache.Download) (BaseISO, error) {
	image, err := imageFor(descriptor, r.Request.Architecture)
	if err != nil {
		return BaseISO{}, err
	}
	type sidecars struct{ checksum, stream []byte }
	var path, sum string
	beside := map[string]*sidecars{}
	wanted := map[string]visitor{}
	isListed := func() bool { return sum != "" && sum == r.BaseISO.SHA256 }
	for _, candidate := range r.isoPaths() {
		beside[candidate] = &sidecars{}
		wanted[candidate+".sha256"] = into(&beside[candidate].checksum)
		wanted[strings.TrimSuffix(candidate, r.Request.Architecture+".iso")+"stream.json"] = into(&beside[candidate].stream)
		wanted[candidate] = func(header *tar.Header, content io.Reader) (err error) {
			// A second ISO replaces the first only if it may be the better one.
			if isListed() || path == r.BaseISO.Path {
				return nil
			}
			path = candidate
			sum, err = download.Write(c.counted(content, header.Size))
			return err
		}
	}
	isEnough := func() bool { return isListed() || path == r.BaseISO.Path && beside[path].checksum != nil }
	if err := scan(image, wanted, isEnough); err != nil {
		return BaseISO{}, err
	}
	if sum == "" {
		paths := strings.Join(r.isoPaths(), " or ")
		return BaseISO{}, finalError{hint.Errorf("the release's %s has no %s", osImages, paths).WithHint(useBaseISO)}
	}
	var described BaseISO
	var metadata stream
	if json.Unmarshal(beside[path].stream, &metadata) == nil {
		metadata.describe(&described, r.Request.Architecture)
	}
	listedSum, _, _ := strings.Cut(strings.TrimSpace(string(beside[path].checksum)), " ")
	if want := cmp.Or(listedSum, described.SHA256, r.BaseISO.SHA256, sum); sum != want {
		return BaseISO{}, checksumError(path, sum, want, "mirror the release again, or "+useBaseISO)
	}
	if described.SHA256 != sum {
		described = BaseISO{SHA256: sum}
	}
	return described, nil
}

func checksumError(what, got, want, advice string) error {
	if !isocache.IsChecksum(want) {
		return hint.New("the checksum listed for "+what+" is not a SHA-256", advice)
	}
	return hint.Wrap(fmt.Errorf("checksum mismatch: %s has SHA-256 %s, and should have %s", what, got, want), advice)
}

func (c *Client) counted(content io.Reader, total int64) io.Reader {
	if c.Progress == nil {
		return content
	}
	return &countingReader{Reader: content, total: total, report: c.Progress}
}

type countingReader struct {
	io.Reader
	done, reported, total int64
	report                func(done, total int64)
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.done += int64(n)
	if r.done-r.reported >= 1<<20 || n > 0 && r.done == r.total {
		r.reported = r.done
		r.report(r.done, r.total)
	}
	return n, err
}
