package apply

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/format/revision"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/redact"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/internal/util/wait"
	"github.com/bareboot/bareboot/internal/workflow"
)

// The rendezvous host looks for a request every few seconds. A registration reads the release from its registry.
var (
	pollInterval     = time.Second
	startTimeout     = 2 * time.Minute
	answerTimeout    = 2 * time.Minute
	registersTimeout = 10 * time.Minute
)

var (
	errUnreachable  = errors.New("cannot read the service")
	errUnregistered = errors.New("the rendezvous host has not registered the cluster")
	errRegistering  = hint.New("the rendezvous host is still registering the cluster", "apply again when it has")
	errNotTaken     = errors.New("the rendezvous host has not taken the request")
	errOldImage     = hint.New("the hosts run an image of an earlier bareboot, which takes no changes", bootAll)
)

// rendezvous talks to the scripts of the rendezvous host, through a text in its service, so no other port or login is needed.
// The host keeps its revision there. A request takes its place, and the host answers by posting that as its revision.
type rendezvous struct {
	service assisted.Editor
	address netip.Addr
	options workflow.Options
}

func newRendezvous(reader *assisted.Client, state assetdir.State, options workflow.Options) *rendezvous {
	return &rendezvous{assisted.NewEditor(reader, state.Install.Version, state.Identity.Tokens.User), state.Install.RendezvousIP, options}
}

// read returns the waiting cluster and its revision. It gives a registration, or an earlier request, time to end.
func (r *rendezvous) read(ctx context.Context) (*assisted.Cluster, revision.Revision, error) {
	logWait := sync.OnceFunc(func() { r.options.Infof("Waiting for the rendezvous host") })
	for deadline := time.Now().Add(startTimeout); ; {
		cluster, posted, err := r.readOnce(ctx)
		isLate := time.Now().After(deadline)
		if errors.Is(err, errUnregistered) {
			err = r.whyUnregistered(ctx, isLate)
		}
		mayClear := errors.Is(err, errRegistering) || errors.Is(err, errNotTaken)
		if !mayClear || isLate {
			return cluster, posted, cmp.Or(ctx.Err(), err)
		}
		logWait()
		if err := wait.Sleep(ctx, pollInterval); err != nil {
			return nil, revision.Revision{}, err
		}
	}
}

// whyUnregistered tells a registration that fails from a slow one, by the host's screen. If that cannot be read, only time tells.
func (r *rendezvous) whyUnregistered(ctx context.Context, isLate bool) error {
	notices, err := r.service.Notices(ctx, r.address)
	isFailing := slices.ContainsFunc(notices, func(notice assisted.Notice) bool { return strings.HasSuffix(notice.Topic, "-registration") })
	if isFailing || err != nil && isLate {
		return errUnregistered
	}
	return errRegistering
}

func (r *rendezvous) readOnce(ctx context.Context) (*assisted.Cluster, revision.Revision, error) {
	cluster, err := r.waitingCluster(ctx)
	if err != nil {
		return nil, revision.Revision{}, err
	}
	posted, err := r.posted(ctx, cluster.ID)
	if err == nil && posted.Update != nil {
		err = notTaken()
	}
	return cluster, posted, err
}

func notTaken() error {
	return hint.Errorf("%w", errNotTaken).WithHint("see `journalctl -u bareboot-install` there, and apply again")
}

// registeredCluster returns the cluster once its registration is whole.
func (r *rendezvous) registeredCluster(ctx context.Context) (*assisted.Cluster, error) {
	isWhole, err := r.service.HasInfraEnv(ctx)
	if err != nil {
		return nil, r.readError(err)
	}
	cluster, err := r.service.Cluster(ctx)
	if err != nil {
		return nil, r.readError(err)
	}
	if cluster == nil || !isWhole {
		return nil, errUnregistered
	}
	return cluster, nil
}

func (r *rendezvous) waitingCluster(ctx context.Context) (*assisted.Cluster, error) {
	cluster, err := r.registeredCluster(ctx)
	if err == nil && !isWaiting(cluster) {
		return nil, errHasBegun
	}
	return cluster, err
}

func isWaiting(cluster *assisted.Cluster) bool {
	return slices.Contains([]string{"insufficient", "pending-for-input", "ready"}, cluster.Status)
}

func (r *rendezvous) readError(err error) error {
	if errors.Is(err, assisted.ErrForeign) || errors.Is(err, assisted.ErrOldTokens) {
		return hint.Errorf("cannot change the service at %s: %w", r.service.Address, err).
			WithHint("use the directory that built its image, or %s", bootAll)
	}
	_, cause := netcause.Of(err)
	return fmt.Errorf("%w at %s: %s", errUnreachable, r.service.Address, cause)
}

func (r *rendezvous) posted(ctx context.Context, clusterID string) (revision.Revision, error) {
	text, err := r.service.UISettings(ctx, clusterID)
	if err != nil {
		return revision.Revision{}, r.readError(err)
	}
	if text == "" {
		return revision.Revision{}, errOldImage
	}
	posted, err := revision.Parse([]byte(text))
	if err != nil {
		return revision.Revision{}, hint.Errorf("cannot read what the rendezvous host runs with: %w", err).
			WithHint("use the bareboot that built its image")
	}
	return posted, nil
}

// request returns once the host has made a revision its own.
func (r *rendezvous) request(ctx context.Context, next revision.Revision) error {
	next.ID = rand.Text()
	timeout := answerTimeout
	if next.Update.RegistersAgain {
		timeout = registersTimeout
	}
	for deadline := time.Now().Add(timeout); ; {
		answer, err := r.deliver(ctx, next)
		switch {
		case err == nil && answer.Hold == revision.Refused:
			reason := redact.ByLook(monitor.ClientReason(answer.Refusal))
			return fmt.Errorf("cannot register the new values, so the old ones stay: %s", reason)
		case err == nil, errors.Is(err, errHasBegun), time.Now().After(deadline):
			return err
		}
		if err := wait.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// deliver returns the answer to a request. It posts the request whenever it is not there: the host's own post, or a new
// database, may have replaced it.
func (r *rendezvous) deliver(ctx context.Context, request revision.Revision) (revision.Revision, error) {
	cluster, err := r.registeredCluster(ctx)
	if err != nil {
		return revision.Revision{}, err
	}
	posted, err := r.posted(ctx, cluster.ID)
	switch {
	case errors.Is(err, errUnreachable):
		return revision.Revision{}, err
	case posted.ID == request.ID && posted.Update == nil:
		return posted, nil
	case !isWaiting(cluster):
		return revision.Revision{}, errHasBegun
	case posted.ID != request.ID:
		text, _ := json.Marshal(request) // it holds only text
		if err := r.service.SetUISettings(ctx, cluster.ID, string(text)); err != nil {
			return revision.Revision{}, fmt.Errorf("cannot leave a request for the rendezvous host: %w", err)
		}
	}
	return revision.Revision{}, notTaken()
}
