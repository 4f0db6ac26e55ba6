package agent

import (
	"errors"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/client/release"
	"github.com/bareboot/bareboot/internal/rollout"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/preflight"
	"github.com/bareboot/bareboot/internal/workflow/provision"
)

// Errors to match with [errors.Is]. One error can match several, as when hosts fail for different reasons.
var (
	// ErrNoRelease means that neither Options.Release nor a file in the directory names a release.
	ErrNoRelease = workflow.ErrNoRelease

	// ErrRegistryUnreachable means that no connection could be made to the release's registry,
	// or to any of its mirrors. A registry that answers with an error does not match.
	ErrRegistryUnreachable = errors.New("cannot connect to the registry")

	// ErrNoImage means that no image was built in the directory, so there is no cluster to ask about.
	ErrNoImage = monitor.ErrNoImage

	// ErrPreflightFailed means that a check of the site failed. BootOptions.OnChecks receives the results.
	ErrPreflightFailed = preflight.ErrFailed

	// ErrConfirmRequired means that nothing was changed, because BootOptions.Confirm is nil.
	ErrConfirmRequired = provision.ErrNotConfirmed

	// ErrRefused means that a safeguard refused to change a server, for example because a cluster is running on it.
	ErrRefused = rollout.ErrRefused

	// ErrWrongServer means that a host's BMC belongs to another server, by its MACs or its serial number.
	// That server is not changed. Provision's preflight finds this first, and then gives ErrPreflightFailed.
	ErrWrongServer = redfish.ErrWrongServer
)

// SplitHint separates an error's text into what went wrong and what to do about it.
// The advice is empty if the error has none, and both are empty for nil.
func SplitHint(err error) (message, advice string) {
	if err == nil {
		return "", ""
	}
	return hint.Split(err)
}

// unreachableError has the text of its cause, and also matches ErrRegistryUnreachable.
type unreachableError struct{ error }

func (e unreachableError) Is(target error) bool { return target == ErrRegistryUnreachable }
func (e unreachableError) Unwrap() error        { return e.error }

func markUnreachable(err error) error {
	if errors.As(err, &release.UnreachableError{}) {
		return unreachableError{err}
	}
	return err
}
