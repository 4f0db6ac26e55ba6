// Package assetdir keeps bareboot's state in an asset directory, and writes
// outputs there whole or not at all.
package assetdir

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"slices"

	"github.com/bareboot/bareboot/internal/format/revision"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/version"
)

const (
	// Folder is the directory that holds all that is private to bareboot.
	Folder = ".bareboot"
	// KubeconfigFile opens the cluster as its administrator.
	KubeconfigFile = "auth/kubeconfig"
	// PasswordFile has the password of kubeadmin.
	PasswordFile = "auth/kubeadmin-password"
	// StateFile holds the State.
	StateFile = Folder + "/state.json"

	stateFormat = 1
)

// State is .bareboot/state.json.
type State struct {
	Format    int                `json:"format"`
	Identity  *identity.Identity `json:"identity,omitempty"`
	BaseISO   BaseISO            `json:"baseISO,omitzero"`
	Generated Generated          `json:"generated,omitzero"`
	// Written holds the SHA-256 of the files in hub-manifests/ and site-files/, as they were written.
	Written map[string]string `json:"written,omitempty"`
	// Install describes the last image, for the commands that follow it.
	Install Install `json:"install,omitzero"`
	Rollout Rollout `json:"rollout,omitzero"`
	// Nodes is all that adding nodes keeps. It leaves the rest alone.
	Nodes Nodes `json:"nodes,omitzero"`
	// Wipe is the booting of hosts into the wipe image, until all of one command's are done.
	Wipe Rollout `json:"wipe,omitzero"`
	// Removed has the hosts that `node remove` took out of the cluster. One that no file described has only a name.
	Removed []HostID `json:"removed,omitempty"`
	// Former lists the servers of clusters that this directory, or the one it was copied from, installed with earlier identities.
	Former []FormerCluster `json:"former,omitempty"`
}

// FormerCluster is a cluster whose identity was replaced while it may still run.
type FormerCluster struct {
	Name  string   `json:"name"`
	Hosts []HostID `json:"hosts"`
}

// IsInstalled reports whether the install was followed to its end.
func (s State) IsInstalled() bool { return s.Install.IngressCA != "" }

// WasBooted reports whether any host may have booted the directory's image.
func (s State) WasBooted() bool {
	return s.Rollout.MayHaveBooted() || s.Rollout.HasBegun || s.IsInstalled()
}

// Members returns the servers that may run the directory's cluster, whatever its files say now. One may be listed twice.
func (s State) Members() (hosts []HostID) {
	if s.Rollout.HasBegun || s.IsInstalled() {
		hosts = slices.DeleteFunc(slices.Clone(s.Install.Members()), s.WasRemoved)
	}
	for _, key := range slices.Sorted(maps.Keys(s.Rollout.Records)) {
		hosts = append(hosts, s.Rollout.Records[key].Host)
	}
	return append(hosts, s.Nodes.Rollout.Added...)
}

// ClusterName returns "<name>.<base domain>" of the install, or "" before the first image or boot.
func (s State) ClusterName() string {
	if s.Identity != nil && s.Identity.Cluster != "" {
		return s.Identity.Cluster
	}
	return s.Rollout.Cluster.Name
}

// OwnCluster returns that of the install, or else the one that nodes were booted for.
func (s State) OwnCluster() Cluster {
	own, joined := Cluster{Name: s.ClusterName(), ID: s.Install.ClusterID}, s.Nodes.Rollout.Cluster
	if own.Name == "" || own.Name == joined.Name && own.ID == "" {
		return joined
	}
	return own
}

// Nodes describes the last image for adding nodes.
type Nodes struct {
	ClusterID  string          `json:"clusterID"`
	Cluster    string          `json:"cluster"`
	Version    version.Version `json:"version"`
	InfraEnvID string          `json:"infraEnvID"`
	Tokens     identity.Tokens `json:"tokens"`
	Hosts      []HostID        `json:"hosts"`
	// IsFromFlags is set when the host came from flags, in place of nodes-config.yaml.
	IsFromFlags bool    `json:"fromFlags,omitempty"`
	Rollout     Rollout `json:"rollout,omitzero"`
}

// BaseISO is the base ISO that the user last chose.
type BaseISO struct {
	// Location is an absolute path or a URL.
	Location string `json:"location"`
	// Release is the pull spec that it was given for.
	Release string `json:"release"`
}

// Install is what the hosts were told to install.
type Install struct {
	ClusterName  string          `json:"clusterName"`
	Version      version.Version `json:"version"`
	RendezvousIP netip.Addr      `json:"rendezvousIP"`
	// HostCount is how many hosts the cluster has. Hosts holds those that the config describes.
	HostCount int      `json:"hostCount"`
	Hosts     []HostID `json:"hosts,omitempty"`
	// DiskHints has the hints of the hosts that have any, by their first MAC. It is nil if the build did not record hints and VIPs.
	DiskHints map[string]config.RootDeviceHints `json:"diskHints,omitzero"`
	APIVIPs   []netip.Addr                      `json:"apiVIPs,omitempty"`
	// Original has Hosts as they were when the install began, once a later build has replaced them.
	Original []HostID `json:"original,omitzero"`
	// KeptOut has the hosts that `apply` has removed, or whose earlier images it has outdated.
	KeptOut []revision.Outdated `json:"keptOut,omitempty"`
	// IngressCA, which is PEM, ConsoleURL and ClusterID are known once the install is complete. The first release did not record the id.
	ClusterID  string `json:"clusterID,omitempty"`
	ConsoleURL string `json:"consoleURL,omitempty"`
	IngressCA  string `json:"ingressCA,omitempty"`
	// IsConfigured is set once the installed cluster has had its labels, operators and post-install/.
	IsConfigured bool `json:"configured,omitempty"`
}

// Members returns the hosts that the install began with, or would begin with. No later build changes them.
func (i Install) Members() []HostID {
	if i.Original != nil {
		return i.Original
	}
	return i.Hosts
}

// HintsOf returns the disk hints of one of Hosts.
func (i Install) HintsOf(host HostID) config.RootDeviceHints {
	for _, mac := range host.MACs {
		if hints, ok := i.DiskHints[mac]; ok {
			return hints
		}
	}
	return config.RootDeviceHints{}
}

// HostID is what a host is recognized by. Any one of its MACs finds it again after an edit of the config.
type HostID struct {
	Name      string       `json:"name,omitempty"`
	Role      string       `json:"role,omitempty"`
	MACs      []string     `json:"macs"`
	Addresses []netip.Addr `json:"addresses,omitempty"`
}

// Label names the host in messages.
func (h HostID) Label() string {
	if h.Name == "" && len(h.MACs) > 0 {
		return h.MACs[0]
	}
	return h.Name
}

// Equal reports whether two IDs are the same in every field.
func (h HostID) Equal(other HostID) bool {
	return h.Name == other.Name && h.Role == other.Role && slices.Equal(h.MACs, other.MACs) && slices.Equal(h.Addresses, other.Addresses)
}

// SharesMAC reports whether the host has any of the MACs.
func (h HostID) SharesMAC(macs []string) bool {
	return slices.ContainsFunc(h.MACs, func(mac string) bool { return slices.Contains(macs, mac) })
}

// Generated distinguishes an edit of the manifests from a change of their configs. It
// holds the SHA-256 of files by their paths, from when the manifests were written.
type Generated struct {
	From  map[string]string `json:"from,omitempty"`
	Files map[string]string `json:"files,omitempty"`
}

// ReadState returns a directory's state, which is empty before the first build.
// It first completes an interrupted commit, so that the outputs agree with that state.
func ReadState(dir string) (State, error) {
	if hasJournal(dir) {
		d, err := Open(context.Background(), dir, func() {})
		if err != nil {
			return State{}, err
		}
		d.Close()
	}
	return readState(dir)
}

func readState(dir string) (State, error) {
	path := Path(dir, StateFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return State{Format: stateFormat}, nil
	}
	if err != nil {
		return State{}, hint.Wrap(err, "run as the user who built in this directory")
	}
	var state State
	err = json.Unmarshal(data, &state)
	switch {
	case state.Format > stateFormat:
		return State{}, hint.Errorf("%s has format %d, which a newer bareboot wrote", path, state.Format).WithHint("use that version")
	case err != nil:
		err = errors.New("it is not the JSON that bareboot wrote") // the decoder's error may quote a secret
	case state.Format != stateFormat:
		err = errors.New("it has no format version")
	case state.Identity != nil:
		err = state.Identity.Check()
	}
	if err != nil {
		return State{}, hint.Errorf("%s is damaged: %w", path, err).
			WithHint("restore it from a backup, or move it away to start with a new identity, which images built before will not match")
	}
	state.upgradeRecords()
	return state, nil
}
