// Package rollout makes every change to a server. [Judge] is the gate before each
// change, and [Next] the state machine that takes a host from its boot to its disk.
// Both are pure. The rest gathers their evidence, and acts.
package rollout

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/store/assetdir"
)

// Controller is a session with one system of a BMC. *redfish.Client is one.
type Controller interface {
	Facts() redfish.Facts
	Verify(ctx context.Context, macs []string) (redfish.Proof, error)
	Identify(ctx context.Context, macs []string) (string, error)
	Images(ctx context.Context) ([]string, error)
	Storage(ctx context.Context) (redfish.Storage, error)
	HasBooted(ctx context.Context, image string) (bool, error)
	Arm(ctx context.Context, image string) error
	SetPower(ctx context.Context, state string) error
	Eject(ctx context.Context, images ...string) (bool, error)
	EndOverride(ctx context.Context) error
}

// Target is a host to change, and how to connect to its BMC.
type Target struct {
	assetdir.HostID
	// BMC is the system's address. Connect is nil for a host that is booted by hand.
	BMC     string
	Connect func(context.Context, func(Controller) error) error
	// IsListed, WasAdded and IsConfirmed are as in Server.
	IsListed, WasAdded, IsConfirmed bool
	// ReadsDisks is set for a host with disks to wipe, which the user must see before the change.
	ReadsDisks bool
}

// Observer returns what one poll shows of a host.
type Observer func(assetdir.HostID) Observation

// NoObserver shows nothing of any host.
func NoObserver(assetdir.HostID) Observation { return Observation{} }

// Config is what a rollout works with.
type Config struct {
	Store   Store
	Targets []*Target
	// Cluster is the one that the config names or the kubeconfig leads to.
	Cluster assetdir.Cluster
	// Survey looks for a running cluster. It fills in the Phase, Answers and Nodes of a Site.
	Survey func(context.Context, assetdir.State) (Site, Observer, error)
	// LastRead fills in that field of an Observation.
	LastRead     func(*Target) time.Time
	IsOverridden bool
	// RenewsIdentity is set if the run is to replace the directory's identity.
	RenewsIdentity bool
	// EjectCommand is what messages advise for media that are still inserted.
	EjectCommand string
	Now          func() time.Time
	Logger       *slog.Logger
}

// Rollout is one run's work on the hosts of one workflow. It is safe for concurrent use.
type Rollout struct {
	Config
	cache *stateCache
	work  sync.WaitGroup

	mutex sync.Mutex
	// aliases has the keys of the records that only a host's BMC could link to it.
	aliases map[*Target]string
	workers map[*Target]*worker
	// changing has the hosts that a batch is changing. Polls leave them alone.
	changing map[*Target]bool
	// storeProblem is the last failure to save that was reported.
	storeProblem string
}

// Open reads the saved rollout.
func Open(config Config) (*Rollout, error) {
	cache, err := openStateCache(config.Store)
	return &Rollout{
		Config: config, cache: cache, aliases: map[*Target]string{}, workers: map[*Target]*worker{}, changing: map[*Target]bool{},
	}, err
}

// Adopt accepts the identity that this run has just given the directory.
func (r *Rollout) Adopt() error { return r.cache.adopt() }

// Close waits for the work on BMCs, and saves what is still unsaved.
func (r *Rollout) Close() {
	r.work.Wait()
	r.sync(closeLockTimeout)
}

// Saved returns the rollout as this run knows it.
func (r *Rollout) Saved() assetdir.Rollout { return r.cache.rollout() }

// Refresh saves what is unsaved, and reads what other runs have saved.
func (r *Rollout) Refresh() { r.sync(pollLockTimeout) }

// sync reports a failure once, and continues: hosts may depend on this run.
func (r *Rollout) sync(wait time.Duration) {
	err := r.cache.sync(wait)
	if err == nil || errors.Is(err, context.DeadlineExceeded) {
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.storeProblem != err.Error() {
		r.storeProblem = err.Error()
		r.warn("Progress is not saved, but this run continues: %v", err)
	}
}

func (r *Rollout) info(format string, args ...any) { r.Logger.Info(fmt.Sprintf(format, args...)) }
func (r *Rollout) warn(format string, args ...any) { r.Logger.Warn(fmt.Sprintf(format, args...)) }

// Record returns a host's record, which is zero if it has none.
func (r *Rollout) Record(h *Target) assetdir.Record {
	_, record := r.find(r.Saved(), h)
	return record
}

// Addresses returns the hosts' static addresses, and those that they were last seen at.
func (r *Rollout) Addresses() []netip.Addr {
	var addresses []netip.Addr
	for _, target := range r.Targets {
		addresses = append(addresses, r.Known(target).Addresses...)
	}
	return addresses
}

// Known returns a host as the config has it, and as it was last seen.
func (r *Rollout) Known(h *Target) assetdir.HostID { return withRecord(h, r.Record(h)) }

// IsUnbooted reports whether no run has seen a host start from an image that is still good.
func (r *Rollout) IsUnbooted(h *Target) bool {
	return !Server{Record: r.Record(h)}.wasBooted() || r.Saved().IsOutdated(h.MACs)
}

// find returns a host's record and its key. A host keeps its record through edits of the config,
// as long as one MAC, its BMC or, if the record knows no BMC, its name stays.
func (r *Rollout) find(saved assetdir.Rollout, h *Target) (string, assetdir.Record) {
	r.mutex.Lock()
	alias, hasAlias := r.aliases[h]
	r.mutex.Unlock()
	if hasAlias {
		return alias, saved.Records[alias]
	}
	if record, ok := saved.Records[h.MACs[0]]; ok { // the usual case, which spares a large site the search
		return h.MACs[0], record
	}
	keys := slices.Sorted(maps.Keys(saved.Records))
	for _, key := range keys {
		if saved.Records[key].Host.SharesMAC(h.MACs) {
			return key, saved.Records[key]
		}
	}
	for _, key := range keys {
		record := saved.Records[key]
		hasSameBMC := record.BMC != "" && record.BMC == h.BMC
		hasSameName := record.BMC == "" && h.Name != "" && strings.EqualFold(record.Host.Name, h.Name)
		if (hasSameBMC || hasSameName) && !r.belongsToTarget(record) {
			return key, record
		}
	}
	return h.MACs[0], assetdir.Record{}
}

// belongsToTarget reports whether a host of the config has one of a record's MACs.
func (r *Rollout) belongsToTarget(record assetdir.Record) bool {
	return slices.ContainsFunc(r.Targets, func(h *Target) bool { return record.Host.SharesMAC(h.MACs) })
}

// withRecord returns a host as the config has it, with the gaps filled from its record.
func withRecord(h *Target, record assetdir.Record) assetdir.HostID {
	host := h.HostID
	if host.Name == "" {
		host.Name = record.Host.Name
	}
	if host.Role == "" {
		host.Role = record.Host.Role
	}
	host.MACs = slices.Concat(host.MACs, record.Host.MACs)
	host.Addresses = slices.Concat(host.Addresses, record.Host.Addresses)
	return host
}
