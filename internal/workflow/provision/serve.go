package provision

import (
	"cmp"
	"context"
	"strings"

	"github.com/bareboot/bareboot/internal/server/mediaserver"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/wait"
	"github.com/bareboot/bareboot/internal/workflow/image"
)

// givenImage is saved in place of a sum for an image at a URL of the user's.
const givenImage = "given"

// Image is an image to serve, and the rules for when it is not the one that hosts were booted from.
type Image struct {
	image.Recipe
	// MayDiffer, if set, allows or refuses another image before the inputs are compared. It does neither with false and nil.
	MayDiffer func(before assetdir.Rollout) (bool, error)
	// MatchesLastBuild is all that can be said of a rollout that was saved without the sum of its inputs.
	MatchesLastBuild bool
	// MustMatch refuses changed inputs, which otherwise get a warning.
	MustMatch bool
	// OrApply is advice for that refusal, if the workflow can take changes to booted hosts.
	OrApply string
}

// URL returns that of the image, once Serve or UseImageURL has been called.
func (r *Run) URL() string { return r.url }

// Server returns this run's server, or nil if it has none.
func (r *Run) Server() *mediaserver.Server { return r.server }

// Serve makes an image available until Close: from the server that runs for the directory, or else from a new one.
func (r *Run) Serve(ctx context.Context, offered Image) error {
	r.Rollout.Refresh()
	before, isServed := r.Rollout.Saved(), r.Scope.IsServed()
	set, err := offered.Open(ctx, func(sums image.Sums) error {
		r.sums = sums
		if isServed && sums.Image != before.Serving.Image {
			return hint.New("the files have changed since `bareboot agent serve` started", "start it again")
		}
		return r.checkImage(offered, before)
	})
	if err != nil {
		return err
	}
	base := set.Base
	r.closeMedia = func() { base.Close() }
	if err := r.Rollout.Adopt(); err != nil {
		return err
	}
	if isServed {
		r.url = before.Serving.URL
		r.Infof("Using the `serve` that runs for this directory")
		return nil
	}
	options := r.serverOptions(offered, set.HasMinimal())
	if options.Minimal {
		offered.WarnIfFullISOIsNeeded()
	}
	r.server, err = mediaserver.Start(ctx, set, options)
	if err != nil {
		return err
	}
	r.url = r.server.URL
	r.Rollout.Refresh()
	return nil
}

// Detach returns the run's server, and the function that closes it in place of Close. Nothing else of the run stays in memory.
func (r *Run) Detach() (*mediaserver.Server, func()) {
	server, closeMedia := r.server, r.closeMedia
	r.server, r.closeMedia = nil, func() {}
	return server, func() {
		server.Close()
		closeMedia()
	}
}

// checkImage compares the image with the one that an earlier run gave the hosts.
func (r *Run) checkImage(offered Image, before assetdir.Rollout) error {
	isSame := r.sums.Image == before.Image
	if before.Applied != "" {
		// The running hosts read only the base's bytes from now on.
		isSame = r.sums.Revision == before.Applied && r.sums.Base == before.Base
	}
	if isSame || before.Image == "" || before.Image == givenImage {
		return nil
	}
	if offered.MayDiffer != nil {
		if isAllowed, err := offered.MayDiffer(before); isAllowed || err != nil {
			return err
		}
	}
	switch holders := before.Holders(before.Serving.URL); {
	case r.sums.Inputs == before.Inputs && before.Applied == "":
		r.Infof("The hosts were booted by another version of bareboot, from the same files")
	case before.Inputs == "" && offered.MatchesLastBuild:
		r.Warnf("The hosts were booted by an earlier bareboot, so an edit of the files since then cannot be detected; " +
			"they continue with what they booted")
	case offered.MustMatch:
		return hint.New("the files have changed since hosts were booted, and all hosts need the same image",
			"undo the change, "+offered.OrApply+"or start over with "+r.StartOver)
	case len(holders) > 0:
		r.Warnf("The files have changed since %s booted; boot them again, or they will not match", strings.Join(holders, ", "))
	}
	return nil
}

func (r *Run) serverOptions(offered Image, hasMinimal bool) mediaserver.Options {
	boot, s := r.Boot, offered.Site
	options := mediaserver.Options{
		Scope: r.Scope, Listen: boot.Listen, HTTPS: boot.HTTPS, CertFile: boot.CertFile, KeyFile: boot.KeyFile, Allow: boot.Allow,
		Minimal: boot.Minimal || s.Live.MinimalISO || s.Cluster.IsExternal && hasMinimal, Logger: r.Logger, Pool: boot.Pool,
	}
	if s.Cluster.RendezvousIP.IsValid() {
		options.Host = s.Cluster.RendezvousIP.String()
	}
	for _, target := range r.Rollout.Targets {
		options.BMC = cmp.Or(options.BMC, r.details[target].bmcHost)
	}
	return options
}

// Readers returns the hosts that hold the URL of this run's server.
func (r *Run) Readers() []string {
	if r.server == nil {
		return nil
	}
	return r.Rollout.Saved().Holders(r.url)
}

// ReportReaders tells OnReaders which hosts need this run's server now.
func (r *Run) ReportReaders() {
	if r.server == nil || r.Boot.OnReaders == nil {
		return
	}
	r.callbacks.Lock()
	defer r.callbacks.Unlock()
	r.Boot.OnReaders(r.Readers())
}

// WatchReaders keeps reporting which hosts need this run's server, until the context ends.
func (r *Run) WatchReaders(ctx context.Context) {
	defer r.LogInsertedMedia()
	for {
		r.Rollout.Refresh()
		r.ReportReaders()
		if wait.Sleep(ctx, PollInterval) != nil {
			return
		}
	}
}

// LogServing says that the run must not be stopped, if it serves.
func (r *Run) LogServing() {
	if r.server != nil {
		r.Infof("Serving the image until every host is ejected. " +
			"The hosts read it until they reboot, so stopping this command fails their install")
	}
}

// LogInsertedMedia waits for the work on BMCs, and names the hosts that still have the image when the run ends.
func (r *Run) LogInsertedMedia() {
	r.Rollout.Close()
	names := strings.Join(r.Rollout.Saved().Holders(""), ", ")
	switch {
	case names == "":
	case r.server != nil:
		r.Warnf("The image is no longer served, and is still in %s; %s at once to serve it, or take it out with %s",
			names, r.ServeAgain, r.Command("eject"))
	default:
		r.Infof("The image is still in %s; once they have rebooted, take it out with %s", names, r.Command("eject"))
	}
}
