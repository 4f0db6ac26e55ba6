package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bareboot/bareboot/internal/workflow/install"
	"github.com/bareboot/bareboot/internal/workflow/preflight"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// ErrUnreachable is the failure of a site to show its status.
var ErrUnreachable = errors.New("neither the rendezvous host nor Kubernetes answers")

// Validate gives each site the problems of its files, and its conflicts with the others.
// With isStrict, a warning that the install will fail fails the site.
func (f *Fleet) Validate(ctx context.Context, isStrict bool) {
	f.each(ctx, func(s *Site) error {
		s.Result, s.Diagnostics = "valid", slices.Concat(s.own, s.conflictsFor(toBuild))
		failing := slices.DeleteFunc(slices.Clone(s.Diagnostics), func(d config.Diagnostic) bool {
			return d.Severity != config.SeverityError && (!isStrict || !d.WillFail)
		})
		if s.loadErr != nil || len(failing) == 0 {
			return s.loadErr
		}
		return &config.Error{Diagnostics: failing}
	})
}

// Preflight gives each site its live checks.
func (f *Fleet) Preflight(ctx context.Context) {
	f.each(ctx, func(s *Site) (err error) {
		if err := s.checkWipe(); err != nil {
			return err
		}
		// Its own cluster answers at its addresses, which the checks would blame.
		if s.progress.isInstalled {
			s.Result = installedBefore
			return s.checkState()
		}
		if err := s.admit(toBoot); err != nil {
			return err
		}
		s.Result = "passed"
		s.Checks, err = preflight.Run(ctx, s.Options)
		return cmp.Or(err, preflight.Failure(s.Checks))
	})
}

// Status polls each site once. One that has no image yet is no failure.
func (f *Fleet) Status(ctx context.Context) {
	f.each(ctx, func(s *Site) error {
		if s.loadErr == nil && !s.progress.hasImage {
			s.Result = notStarted
			return nil
		}
		if err := s.checkState(); err != nil {
			return err
		}
		report, err := install.Status(ctx, s.Options)
		if err != nil {
			return err
		}
		s.Result, s.Report = string(report.Phase), &report
		switch report.Phase {
		case status.Unreachable:
			return ErrUnreachable
		case status.Failed:
			return fmt.Errorf("the install has failed: %s", report.Info)
		}
		return nil
	})
}
