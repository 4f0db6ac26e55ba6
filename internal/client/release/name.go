package release

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/version"
)

const (
	ocpRepository  = "quay.io/openshift-release-dev/ocp-release"
	scosRepository = "quay.io/okd/scos-release"
)

var architectureSuffix = regexp.MustCompile(`-(x86_64|aarch64|ppc64le|s390x|multi)$`)

// VersionOf returns the version that a request names outright. For a pull spec
// it is the zero Version: a tag proves nothing.
func VersionOf(request string) version.Version {
	v, _ := version.Parse(architectureSuffix.ReplaceAllString(strings.TrimPrefix(request, "v"), ""))
	return v
}

// ArchitectureOf returns the one that a version or a tag ends in, as 4.20.2-aarch64 does, or "".
func ArchitectureOf(request string) string {
	return strings.TrimPrefix(strings.TrimSuffix(architectureSuffix.FindString(request), "-multi"), "-")
}

// Repository returns that of the release image, or "" if the name is not a release.
func (r Request) Repository() string {
	if series, ok := SeriesOf(r.Name); ok {
		return series.repository()
	}
	spec, _ := r.PullSpec()
	return pullspec.Repository(spec)
}

// PullSpec returns the pull spec that a request stands for. A series has none.
func (r Request) PullSpec() (string, error) {
	switch v := VersionOf(r.Name); {
	case v.IsZero():
	case v.IsOKD() && strings.Contains(v.String(), "scos"):
		return scosRepository + ":" + v.String(), nil
	case v.IsOKD():
		return "quay.io/openshift/okd:" + v.String(), nil
	default:
		suffix := cmp.Or(architectureSuffix.FindString(r.Name), "-"+r.Architecture)
		return ocpRepository + ":" + v.String() + suffix, nil
	}
	spec := strings.TrimPrefix(r.Name, "docker://")
	if !pullspec.IsValid(spec) {
		return "", hint.Errorf("%q is not a release", r.Name).WithHint("use a version, as in 4.20.2 or 4.20, " +
			"or a pull spec with a tag or digest, as in registry.example.com/ocp/release:4.20.2-x86_64")
	}
	return spec, nil
}

// CheckName returns an error if text is not a version, a series or a pull spec.
func CheckName(text string) error {
	if _, ok := SeriesOf(text); ok {
		return nil
	}
	_, err := Request{Name: text}.PullSpec()
	return err
}
