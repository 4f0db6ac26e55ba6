package release

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/bareboot/bareboot/internal/store/bundle"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/version"
)

var (
	seriesName = regexp.MustCompile(`^v?(\d{1,3}\.\d{1,3})(-okd(?:-scos)?)?(-(?:x86_64|aarch64|ppc64le|s390x|multi))?$`)
	// finalVersion leaves out candidates and nightly builds. OKD counts its patches after its name.
	finalVersion = regexp.MustCompile(`^(\d+)\.(\d+)\.(\d+)(?:-okd-scos\.(\d+))?$`)
)

// Series is the patches of a minor release, as in 4.20, 4.20-multi or 4.20-okd. The zero Series has every release of OpenShift.
type Series struct {
	// Minor is as in "4.20".
	Minor string
	IsOKD bool
	// suffix is an architecture or "multi", after a dash. It may be empty.
	suffix string
}

// SeriesOf reports whether a name is that of a series, and not of one release.
func SeriesOf(name string) (Series, bool) {
	match := seriesName.FindStringSubmatch(name)
	if match == nil {
		return Series{}, false
	}
	return Series{Minor: match[1], IsOKD: match[2] != "", suffix: match[3]}, true
}

// Rules returns a version that has every backport of the series, for the checks that run before its newest patch is known.
func (s Series) Rules() version.Version {
	if s.IsOKD {
		return VersionOf(s.Minor + ".0-okd-scos.9999")
	}
	return VersionOf(s.Minor + ".9999")
}

// Has reports whether a release is a final one of the series.
func (s Series) Has(v version.Version) bool {
	return finalVersion.MatchString(v.String()) && v.IsOKD() == s.IsOKD && (s.Minor == "" || v.MajorMinor() == s.Minor)
}

func (s Series) repository() string {
	if s.IsOKD {
		return scosRepository
	}
	return ocpRepository
}

// NameOf returns the name of one of the series' releases, with the series' architecture.
func (s Series) NameOf(v version.Version) string { return v.String() + s.suffix }

// among returns the series' releases in a list of tags, newest first. A tag may have any of the suffixes.
func (s Series) among(tags []string, suffixes ...string) (found []version.Version) {
	for _, tag := range tags {
		if !slices.Contains(suffixes, architectureSuffix.FindString(tag)) {
			continue
		}
		if v := VersionOf(tag); s.Has(v) {
			found = append(found, v)
		}
	}
	slices.SortFunc(found, func(a, b version.Version) int { return slices.Compare(numbersOf(b), numbersOf(a)) })
	return slices.Compact(found)
}

func numbersOf(v version.Version) (numbers []int) {
	for _, text := range finalVersion.FindStringSubmatch(v.String())[1:] {
		number, _ := strconv.Atoi(text) // only OKD has the last
		numbers = append(numbers, number)
	}
	return numbers
}

// inBundle returns the releases that the hosts can install from a bundle, newest first.
func (s Series) inBundle(b *bundle.Bundle, architecture string) []version.Version {
	var tags []string
	for _, each := range b.Releases() {
		tags = append(tags, each.Tag)
	}
	if s.suffix != "" {
		return s.among(tags, s.suffix)
	}
	return s.among(tags, "-"+architecture, "-multi", "")
}

// List returns the final releases of a series, newest first, and where they are: in the bundle if that has releases,
// or else in the first of the registry's locations that has any.
func (c *Client) List(ctx context.Context, s Series, architecture string) (found []version.Version, source string, err error) {
	if c.Bundle != nil && len(c.Bundle.Releases()) > 0 {
		return s.inBundle(c.Bundle, architecture), c.Bundle.Dir, nil
	}
	suffixes := []string{cmp.Or(s.suffix, "-"+architecture)}
	if s.IsOKD {
		suffixes = append(suffixes, "") // only a mirror adds the architecture
	}
	err = c.tryLocations(ctx, s.repository(), func(location string) error {
		reference, options, err := c.reference(location, "pull")
		if err != nil {
			return err
		}
		tags, err := remote.List(reference.Context(), append(options, remote.WithContext(ctx))...)
		if err != nil {
			return err
		}
		if found, source = s.among(tags, suffixes...), location; len(found) == 0 {
			return hint.Errorf("it has no tag of a final release such as %s.N%s", cmp.Or(s.Minor, "4.Y"), suffixes[0]).
				WithHint("check the number and the architecture; a candidate, or a release without a tag, needs its full name")
		}
		return nil
	})
	return found, source, err
}

// Newest returns a request for the newest patch, if this one names a series. Any other comes back as it is.
func (c *Client) Newest(ctx context.Context, request Request) (Request, error) {
	series, ok := SeriesOf(request.Name)
	if !ok {
		return request, nil
	}
	found, _, err := c.List(ctx, series, request.Architecture)
	if err != nil {
		return Request{}, fmt.Errorf("cannot find the newest patch of %s: %w", request.Name, err)
	}
	if len(found) == 0 {
		_, err := request.InBundle(c.Bundle)
		return Request{}, err
	}
	request.Name = series.NameOf(found[0])
	return request, nil
}

// IsNamedBy reports whether a name is the release's, or that of its series.
func (r *Release) IsNamedBy(name string) bool {
	if series, ok := SeriesOf(name); ok {
		return series.Has(r.Version) && (series.suffix != "-multi" || r.IsMulti)
	}
	if series, ok := SeriesOf(r.Request.Name); ok && name == series.NameOf(r.Version) {
		return true
	}
	return name == r.Request.Name || name == r.Image || name == r.Version.String()
}
