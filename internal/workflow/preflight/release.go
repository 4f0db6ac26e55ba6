package preflight

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/status"
)

// checkImages reports on the release's images and signatures, or on why the release was not resolved.
func (s *checker) checkImages(ctx context.Context, resolved workflow.Resolved, err error) []status.Check {
	about := subject{workflow.CheckReleaseImages, "the release"}
	var found release.Findings
	if err == nil {
		about.name = "release " + resolved.Release.Version.String()
		found, err = resolved.Client.Audit(ctx, resolved.Release, s.signedRepositories(resolved.Release))
	}
	switch {
	case errors.As(err, &release.UnreachableError{}) || errors.Is(err, workflow.ErrNoRelease):
		return about.because(status.NotChecked, err)
	case err != nil:
		return about.because(status.CheckFailed, err)
	case len(found.Missing) > 0:
		detail := fmt.Sprintf("%d of its %d images are missing: %s", len(found.Missing), found.Images, firstFew(found.Missing))
		return about.is(status.CheckFailed, detail, "mirror the whole release again")
	}
	checks := about.passed(fmt.Sprintf("all %d images are present", found.Images))
	return append(checks, checkSignatures(subject{workflow.CheckReleaseSignatures, about.name}, found)...)
}

// signedRepositories returns those whose images the nodes accept only with a signature.
func (s *checker) signedRepositories(r *release.Release) []string {
	if s.Getenv(workflow.ImagePolicyVariable) != "" || s.Skips(workflow.CheckReleaseSignatures) {
		return nil
	}
	return r.SignedRepositories(s.Cluster.FeatureSet)
}

func checkSignatures(about subject, found release.Findings) []status.Check {
	switch {
	case found.Signatures == 0:
		return nil
	case len(found.Unsigned) == 0:
		return about.passed(fmt.Sprintf("every sigstore signature that the nodes demand is present (%d)", found.Signatures))
	}
	detail := fmt.Sprintf("the nodes refuse images without a sigstore signature, and %d of %d are missing (%s), first %s",
		len(found.Unsigned), found.Signatures, firstFew(found.Unsigned), found.FirstUnsigned)
	return about.is(status.CheckFailed, detail,
		"mirror with `oc-mirror --v2 --remove-signatures=false`, or copy each sha256-<digest>.sig tag from quay.io with `oc image mirror`; "+
			"`oc adm release mirror` leaves them out")
}

func firstFew(names []string) string { return strings.Join(names[:min(len(names), 10)], ", ") }
