package upgrade

import (
	"context"
	"strings"

	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
)

// chooseTarget reports whether the cluster has been asked for that release already, so that there is only following to do.
func (r *run) chooseTarget(ctx context.Context) (isResumed bool, err error) {
	s := r.before
	heading, isBusy := s.requested(), s.isPending() || s.isUpgrading()
	// Following needs no registry. A minor release stands for the patch that is under way, though a newer one may be out.
	isSame := names(r.Release, heading, isBusy)
	isRefused := s.isPending() && s.refusalOf(heading) != ""
	if !isSame || isRefused {
		if err := r.lookUp(ctx); err != nil {
			return false, err
		}
		isSame = r.target != nil && r.wanted().is(heading)
	}
	switch {
	case isSame && isRefused: // the checks may find the reason, and a signature may be all that it lacks
		return false, nil
	case isSame:
		r.resume(heading)
		return true, nil
	case s.isPending():
		return false, hint.Errorf("nothing was changed: the cluster has a request for release %s, which it has not accepted", heading).
			WithHint("see `oc adm upgrade`, and withdraw that request with `oc adm upgrade --clear`")
	case isBusy:
		return false, hint.Errorf("nothing was changed: cluster %s is still upgrading to %s", r.Cluster, heading).
			WithHint("follow that to its end first, with %s", option.Release.Is(heading.String()))
	}
	return false, nil
}

// names reports whether a name is known to be a release's without a registry.
func names(name string, u update, acceptsSeries bool) bool {
	has := release.VersionOf(u.Version)
	if series, isSeries := release.SeriesOf(name); isSeries {
		return acceptsSeries && series.Has(has)
	}
	if digest := pullspec.Digest(name); digest != "" {
		return digest == pullspec.Digest(u.Image)
	}
	return !has.IsZero() && release.VersionOf(name) == has
}

func (r *run) wanted() update { return update{Version: r.To, Image: r.Image} }

func (r *run) resume(heading update) {
	s := r.before
	if s.isPending() {
		r.To, r.Image, r.State = heading.Version, heading.Image, Requested
		return
	}
	r.From, r.To, r.Image, r.State = "", s.Status.Desired.Version, s.Status.Desired.Image, Upgraded
	if history := s.Status.History; len(history) > 1 {
		r.From = history[1].Version
	}
	if s.isUpgrading() {
		r.State = Upgrading
		r.Infof("Cluster %s is upgrading to %s already", r.Cluster, r.To)
	}
	r.Progress = new(progressOf(s, r.To))
}

// lookUp reads both releases, from the bundle or else as the cluster would. A release that cannot be read is left to the checks.
func (r *run) lookUp(ctx context.Context) (err error) {
	spec := r.spec // its site server is reached without DNS
	if spec.Registry, err = site.RegistryOf(ctx, r.client, r.Logger); err != nil {
		return err
	}
	if r.registry, err = r.assets.NewClient(spec); err != nil {
		return err
	}
	architectures := r.before.architectures()
	if len(architectures) == 0 {
		return hint.New("no Node reports its architecture", "see `oc get nodes`")
	}
	request := release.Request{Name: r.before.Status.Desired.Image, Architecture: architectures[0]}
	r.old, r.oldErr = r.registry.Resolve(ctx, request)

	request.Name = r.Release
	_, isSeries := release.SeriesOf(r.Release)
	isPlain := (isSeries || !release.VersionOf(r.Release).IsZero()) && release.ArchitectureOf(r.Release) == ""
	if isPlain && r.isMulti() && !r.running.IsOKD() {
		request.Name = strings.TrimSuffix(r.Release, "-multi") + "-multi"
	}
	if r.target, r.targetErr = r.registry.Resolve(ctx, request); r.target != nil {
		r.To, r.Image = r.target.Version.String(), r.target.Image
	} else if b := r.registry.Bundle; b != nil && r.spec.Server().HasRegistry {
		if _, err := request.InBundle(b); err != nil { // which says more than that its registry has no such image
			r.targetErr = err
		}
	}
	return ctx.Err()
}

// isMulti reports whether the cluster runs a release for several architectures. Older clusters say so only in a message.
func (r *run) isMulti() bool {
	if r.old != nil {
		return r.old.IsMulti
	}
	known := r.before.Status
	return known.Desired.Architecture == "Multi" || len(r.before.architectures()) > 1 ||
		strings.Contains(known.Conditions.Find("ReleaseAccepted").Message, `architecture="Multi"`)
}

// isMinorStep reports whether the upgrade leaves the minor release. The name may tell that of a release that cannot be read.
func (r *run) isMinorStep() bool {
	target := release.VersionOf(r.Release)
	if series, isSeries := release.SeriesOf(r.Release); isSeries {
		target = series.Rules()
	}
	if r.target != nil {
		target = r.target.Version
	}
	return !target.IsZero() && target.MajorMinor() != r.running.MajorMinor()
}
