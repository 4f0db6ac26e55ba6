package preflight

import (
	"context"
	"errors"
	"fmt"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/status"
)

const maxListedImages = 10

// checkRelease reports on the release's images and signatures, or on why the release was not resolved.
func (c *checker) checkRelease(ctx context.Context) []status.Check {
	if c.releaseErr != nil {
		return subject{workflow.CheckReleaseImages, "the release"}.fromReleaseError(c.releaseErr)
	}
	about := subject{workflow.CheckReleaseImages, "release " + c.version.String()}
	client, signed := c.resolved.Client, c.signedRepositories()
	found, err := workflow.AskOnce(c.Options, client, fmt.Sprint("audit ", c.resolved.Release.Image, c.Cluster.Architecture, signed),
		func() (release.Findings, error) { return client.Audit(ctx, c.resolved.Release, signed) })
	if err != nil {
		return about.fromReleaseError(err)
	}
	if len(found.Missing) > 0 {
		detail := fmt.Sprintf("%d of its %d images are missing: %s",
			len(found.Missing), found.Images, abridge(found.Missing, maxListedImages))
		return about.failed(detail, "mirror the whole release again")
	}
	checks := about.passed(fmt.Sprintf("all %d images are present", found.Images))
	return append(checks, checkSignatures(subject{workflow.CheckReleaseSignatures, about.name}, found)...)
}

// checkBundle reads all of the release, since a flipped bit would stop a host only after it has booted. Of the rest it checks the sizes.
func (c *checker) checkBundle(ctx context.Context) []status.Check {
	if c.bundle == nil || c.bundled.Digest == "" {
		return nil
	}
	about := subject{workflow.CheckBundle, c.bundle.Dir}
	c.Infof("Checking the release in the bundle")
	readAll := func() error { return c.bundle.CheckContent(ctx, c.bundle.ImagesOf(c.bundled), c.OnDownload) }
	if err := c.CheckOnce(c.bundle, "content "+c.bundled.Digest, readAll); err != nil {
		return about.fromError(status.CheckFailed, err)
	}
	if err := c.bundle.CheckSizes(c.bundle.Images()); err != nil {
		return about.fromError(status.CheckWarning, err)
	}
	return about.passed("every file of release " + c.bundled.Tag + " has the right checksum")
}

// fromReleaseError fails the check, unless no registry could be asked.
func (s subject) fromReleaseError(err error) []status.Check {
	if errors.As(err, &release.UnreachableError{}) || errors.Is(err, workflow.ErrNoRelease) {
		return s.fromError(status.NotChecked, err)
	}
	return s.fromError(status.CheckFailed, err)
}

// signedRepositories returns those whose images the nodes accept only with a signature.
func (c *checker) signedRepositories() []string {
	if c.Getenv(workflow.ImagePolicyVariable) != "" || c.Skips(workflow.CheckReleaseSignatures) {
		return nil
	}
	return c.resolved.Release.SignedRepositories(c.Cluster.FeatureSet)
}

func checkSignatures(about subject, found release.Findings) []status.Check {
	switch {
	case found.Signatures == 0:
		return nil
	case len(found.Unsigned) == 0:
		return about.passed(fmt.Sprintf("every sigstore signature that the nodes require is present (%d)", found.Signatures))
	}
	detail := fmt.Sprintf("the nodes refuse images without a sigstore signature, and %d of %d are missing (%s), first %s",
		len(found.Unsigned), found.Signatures, abridge(found.Unsigned, maxListedImages), found.FirstUnsigned)
	return about.failed(detail, "mirror with `oc-mirror --v2 --remove-signatures=false`, "+
		"or copy each sha256-<digest>.sig tag from quay.io with `oc image mirror`; `oc adm release mirror` leaves them out")
}
