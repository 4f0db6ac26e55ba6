package upgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/status"
)

var featureGates = kube.Resource{Group: "config.openshift.io", Version: "v1", Plural: "featuregates"}

// checkImages asks for both releases where the nodes pull them: a drain moves the old release's pods to nodes that lack their images.
func (r *run) checkImages(ctx context.Context) {
	now, later := r.signedRepositories(ctx)
	if r.target == nil {
		r.about(workflow.CheckReleaseImages, "release "+r.Release).failWith(r.explainSiteServer(r.targetErr))
	} else if about := r.about(workflow.CheckReleaseImages, "release "+r.To); !r.skips(about) {
		r.audit(ctx, about, r.target, later, status.CheckFailed)
	}
	switch about := r.about(workflow.CheckRunningRelease, "release "+r.From); {
	case r.skips(about):
	case r.old == nil:
		detail, remedy := hint.Split(r.explainSiteServer(r.oldErr))
		about.fail("the cluster needs it until the last node is upgraded: "+detail, remedy)
	case len(now) == len(later):
		r.audit(ctx, about, r.old, now, status.CheckFailed)
	default: // the stricter policy arrives when little is left that needs the old images
		r.audit(ctx, about, r.old, later, status.CheckWarning)
	}
}

// signedRepositories returns those that need sigstore signatures under the running release, and under either release.
func (r *run) signedRepositories(ctx context.Context) (now, later []string) {
	about := r.about(workflow.CheckReleaseSignatures, r.Cluster)
	if r.skips(about) {
		return nil, nil
	}
	var gate struct{ Spec struct{ FeatureSet string } }
	if _, err := r.client.Get(ctx, featureGates, "cluster", &gate); err != nil {
		about.failWith(r.client.ReadError(featureGates, "cluster", err))
	}
	now = (&release.Release{Version: r.running}).SignedRepositories(gate.Spec.FeatureSet)
	later = slices.Clone(now)
	if r.target != nil {
		later = append(later, r.target.SignedRepositories(gate.Spec.FeatureSet)...)
	}
	slices.Sort(later)
	return now, slices.Compact(later)
}

// audit checks a release for each architecture among the nodes.
func (r *run) audit(ctx context.Context, about subject, whole *release.Release, signed []string, ifUnsigned status.Outcome) {
	architectures, name := r.before.architectures(), about.name
	for _, architecture := range architectures {
		if len(architectures) > 1 {
			about.name = name + " for " + architecture
		}
		part := *whole
		part.Request.Architecture = architecture
		found, err := r.registry.Audit(ctx, &part, signed)
		switch {
		case err != nil:
			about.failWith(r.explainSiteServer(err))
			continue
		case len(found.Missing) > 0:
			about.fail(fmt.Sprintf("%d images are missing where the cluster pulls them: %s", len(found.Missing), abridge(found.Missing)),
				r.howToMirror(whole))
			continue
		}
		about.pass(fmt.Sprintf("all %d images are where the cluster pulls them", found.Images))
		signatures := r.about(workflow.CheckReleaseSignatures, about.name)
		if len(found.Unsigned) > 0 {
			signatures.add(ifUnsigned, fmt.Sprintf("the nodes refuse images without a sigstore signature, and %d lack it (%s), first %s",
				len(found.Unsigned), abridge(found.Unsigned), found.FirstUnsigned),
				"mirror it with `bareboot bundle create` or `oc-mirror --v2 --remove-signatures=false`")
		} else if found.Signatures > 0 {
			signatures.pass(fmt.Sprintf("every sigstore signature that the nodes require is present (%d)", found.Signatures))
		}
	}
}

func (r *run) howToMirror(missing *release.Release) string {
	if r.spec.Server().HasRegistry {
		return fmt.Sprintf("add release %s to the bundle that `bareboot site serve` serves, with `bareboot bundle create`; "+
			"that one bundle must hold both releases", missing.Version)
	}
	return "mirror the whole release, as with `bareboot bundle push`, and check that the cluster's ImageDigestMirrorSets lead there"
}

// explainSiteServer does not start that server, which must outlive this command.
func (r *run) explainSiteServer(err error) error {
	server := r.spec.Server()
	if !server.HasRegistry || !errors.As(err, &release.UnreachableError{}) {
		return err
	}
	cause, _ := hint.Split(err)
	if !strings.Contains(cause, server.RegistryHost) { // a new major release has its images in a new repository
		return hint.New(cause, "to lead the cluster to the site's registry, run `bareboot agent create site-files`, "+
			"and `oc apply -f site-files/cluster-resources.yaml`")
	}
	return hint.New(cause, "run `bareboot site serve` on "+server.Address.String()+", and keep it running")
}

// checkBundle reads every layer of a release that the site serves, since the audit asks only for manifests.
func (r *run) checkBundle(ctx context.Context) {
	b := r.registry.Bundle
	if b == nil || !r.spec.Server().HasRegistry {
		return
	}
	bundled, err := release.Request{Name: r.Image, Architecture: r.target.Request.Architecture}.InBundle(b)
	about := r.about(workflow.CheckBundle, b.Dir)
	if err != nil || r.skips(about) { // the cluster may have the release from another mirror
		return
	}
	r.Infof("Checking the release in the bundle")
	if err := b.CheckContent(ctx, b.ImagesOf(bundled), r.OnDownload); err != nil {
		about.failWith(err)
		return
	}
	about.pass("every file of release " + bundled.Tag + " has the right checksum")
}
