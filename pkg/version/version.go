// Package version holds an OpenShift or OKD release version and answers, by
// feature, what that release can do.
//
// [Parse] a version, then ask for a feature, as in [Version.HasArbiter], instead of
// comparing numbers: some features were backported, and depend on the patch number.
// "The service" below is the release's assisted-service, and "the client" is the
// program that registers the cluster with it.
//
// # Compatibility
//
// Exported names are kept in later releases, including those marked as deprecated.
// An answer may be corrected when more is known about a release.
package version

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/bareboot/bareboot/internal/util/hint"
)

// Version is the version of a release. The zero Version stands for a release
// that is not known yet, and gets the rules of the newest one.
type Version struct {
	text                string
	major, minor, patch int
}

var pattern = regexp.MustCompile(`^(\d{1,3})\.(\d{1,3})\.(\d{1,4})(-[0-9A-Za-z][0-9A-Za-z._-]*)?$`)

// Parse reads a full version, such as 4.20.2 or 4.19.0-okd-scos.ec.6.
func Parse(text string) (Version, error) {
	match := pattern.FindStringSubmatch(text)
	if match == nil {
		return Version{}, hint.Errorf("%q is not a release version", text).
			WithHint("write all three numbers, as in 4.20.2 or 4.19.0-okd-scos.6")
	}
	// The pattern allows only short runs of digits.
	major, _ := strconv.Atoi(match[1])
	minor, _ := strconv.Atoi(match[2])
	patch, _ := strconv.Atoi(match[3])
	return Version{text: text, major: major, minor: minor, patch: patch}, nil
}

// String returns the version as it was parsed, or "" for the zero Version.
func (v Version) String() string { return v.text }

// MajorMinor returns the first two numbers, such as "4.20".
func (v Version) MajorMinor() string { return fmt.Sprintf("%d.%d", v.major, v.minor) }

// IsZero reports whether the release is not known.
func (v Version) IsZero() bool { return v.text == "" }

// IsOKD reports whether this is a release of OKD.
func (v Version) IsOKD() bool { return strings.Contains(v.text, "okd") }

// MarshalText returns the version as it was parsed.
func (v Version) MarshalText() ([]byte, error) { return []byte(v.text), nil }

// UnmarshalText parses a version. Empty text gives the zero Version.
func (v *Version) UnmarshalText(text []byte) (err error) {
	if len(text) == 0 {
		*v = Version{}
		return nil
	}
	*v, err = Parse(string(text))
	return err
}

func (v Version) atLeast(major, minor int) bool {
	return v.IsZero() || v.major > major || v.major == major && v.minor >= minor
}

// hasBackport reports whether the release is of that branch, at that patch or a later one.
// OKD and nightly builds are all patch 0, so they count as lacking every backport.
func (v Version) hasBackport(major, minor, patch int) bool {
	return v.major == major && v.minor == minor && v.patch >= patch
}

// Oldest returns the first release that bareboot installs.
func Oldest() Version { return Version{text: "4.14.0", major: 4, minor: 14} }
