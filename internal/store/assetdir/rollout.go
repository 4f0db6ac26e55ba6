package assetdir

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/bareboot/bareboot/internal/store/identity"
)

// Rollout is how far the booting of hosts has come.
type Rollout struct {
	Serving Serving `json:"serving,omitzero"`
	// Cluster is the one that the hosts were booted for.
	Cluster Cluster `json:"cluster,omitzero"`
	// Image is the checksum of the media that the hosts were given, once they may have booted them.
	Image string `json:"image,omitempty"`
	// Inputs is the checksum of what that image was made from. The first release did not record it.
	Inputs string `json:"inputs,omitempty"`
	// Base identifies its base ISO.
	Base string `json:"base,omitempty"`
	// Applied is the sum of the revision that `apply` gave the install since, in place of that image's.
	Applied string `json:"applied,omitempty"`
	// Outdated has the hosts that `apply` found to need a new image, until they are booted.
	Outdated []HostID `json:"outdated,omitempty"`
	// HasBegun is set once the install was seen in progress. InstallID is the service's cluster id at that time.
	HasBegun  bool   `json:"begun,omitempty"`
	InstallID string `json:"installID,omitempty"`
	// Records has the hosts that were booted or seen. A key is the host's first MAC at that time.
	Records map[string]Record `json:"launches,omitempty"`
	// Added has every host that was booted to join Cluster. It is kept after their records are removed.
	Added []HostID `json:"added,omitempty"`
	// KeptDisks has those that the user spares from a wipe, by each host's first MAC. They outlast a boot that fails.
	KeptDisks map[string][]DiskToWipe `json:"keptDisks,omitempty"`
}

// Cluster names a cluster. Only a running one has an ID.
type Cluster struct {
	Name string `json:"name"`
	ID   string `json:"id,omitempty"`
}

// MayHaveBooted reports whether an earlier run gave any host the media.
func (r Rollout) MayHaveBooted() bool { return r.Image != "" || len(r.Records) > 0 }

// IsOutdated reports whether the host with these MACs must boot again.
func (r Rollout) IsOutdated(macs []string) bool {
	return slices.ContainsFunc(r.Outdated, func(host HostID) bool { return host.SharesMAC(macs) })
}

// Holders returns the names of the hosts whose drives hold a URL, or any image if it is empty.
func (r Rollout) Holders(url string) (names []string) {
	for _, record := range r.Records {
		if record.HasMedia() && (url == "" || record.URL == url) {
			names = append(names, record.Host.Label())
		}
	}
	slices.Sort(names)
	return names
}

// Serving is where the media were last served.
type Serving struct {
	// Listen is host:port. Token is the first segment of every path.
	Listen string `json:"listen"`
	Token  string `json:"token"`
	// URL is that of the ISO, and Image the checksum of the media.
	URL   string `json:"url"`
	Image string `json:"image"`
	// Directory is the name of the one that served them, which tells it from a copy.
	Directory string `json:"directory,omitempty"`
	// Certificate is the self-signed one for HTTPS.
	Certificate identity.KeyPair `json:"certificate,omitzero"`
}

// HostState is a state of a host's rollout. Package rollout has the transitions.
type HostState string

// The states, in their usual order.
const (
	// Untouched is the state of a host without a record.
	Untouched HostState = ""
	// Arming is saved before the BMC is changed.
	Arming HostState = "arming"
	// Armed is saved before the power comes on.
	Armed      HostState = "armed"
	Booting    HostState = "booting"
	Registered HostState = "registered"
	Installing HostState = "installing"
	Writing    HostState = "writing"
	Written    HostState = "written"
	// Rebooting means that the reboot is announced. The host still runs from the image.
	Rebooting HostState = "rebooting"
	// Rebooted means that the host no longer reads the image.
	Rebooted HostState = "rebooted"
	Failed   HostState = "failed"
	// BootedAgain means that the host booted the image in place of its disk. Stopped follows, with the power off.
	BootedAgain HostState = "booted-again"
	Stopped     HostState = "stopped"
	// Wiped is the end of a boot into the wipe image.
	Wiped HostState = "wiped"
)

// Record is one boot of a host.
type Record struct {
	// URL is the image that was inserted. It is empty for a host that was booted by hand.
	URL string `json:"url"`
	// Time is that of the boot, and distinguishes it from other boots of the same host.
	Time  time.Time `json:"time"`
	State HostState `json:"state"`
	// Since is when the host entered State.
	Since           time.Time `json:"since,omitzero"`
	IsEjected       bool      `json:"ejected,omitempty"`
	IsOverrideEnded bool      `json:"overrideEnded,omitempty"`

	// Host is as the config had it, with the name, role and addresses that the service saw since.
	Host         HostID `json:"host,omitzero"`
	BMC          string `json:"bmc,omitempty"`
	Serial       string `json:"serial,omitempty"`
	IsRendezvous bool   `json:"rendezvous,omitempty"`

	// InstallID is the cluster id of the service that the host registered with.
	InstallID string `json:"installID,omitempty"`
	// AwaitsCheckIn is set while the service or Kubernetes may still show the host's earlier boot. CheckIn is what was shown first.
	AwaitsCheckIn bool   `json:"awaitsCheckIn,omitempty"`
	CheckIn       string `json:"checkIn,omitempty"`
	// Stops names each second boot that was stopped.
	Stops []string `json:"stops,omitempty"`
	// Disks are those that the wipe image was given for the host.
	Disks []DiskToWipe `json:"disks,omitempty"`
}

// ReportedBoot names, in Stops, the second boot that the install's own service reported.
const ReportedBoot = "reported"

// HasMedia reports whether the host's virtual drive holds our image, or may.
func (r Record) HasMedia() bool { return r.URL != "" && !r.IsEjected }

type recordFields Record

// storedRecord adds the keys that stood for the state in the first release, which can therefore still read the file.
type storedRecord struct {
	recordFields
	IsOn        bool `json:"on,omitempty"`
	IsRestarted bool `json:"restarted,omitempty"`
}

// MarshalJSON writes a storedRecord.
func (r Record) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedRecord{recordFields(r), r.State != Arming && r.State != Armed, len(r.Stops) > 0})
}

// UnmarshalJSON derives the state of a record that has none.
func (r *Record) UnmarshalJSON(data []byte) error {
	var stored storedRecord
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*r = Record(stored.recordFields)
	switch {
	case r.State != Untouched:
	case stored.IsRestarted:
		r.State, r.Stops = Rebooted, []string{ReportedBoot}
	case stored.IsOn || r.IsEjected:
		r.State = Booting
	default:
		r.State = Armed
	}
	return nil
}

// upgradeRecords fills in what the first release kept only beside its records.
func (s *State) upgradeRecords() {
	s.Rollout.fillHosts(s.Install.Hosts)
	nodes := &s.Nodes.Rollout
	nodes.fillHosts(s.Nodes.Hosts)
	if nodes.Cluster.ID != "" || len(nodes.Records) == 0 {
		return
	}
	nodes.Cluster = Cluster{Name: s.Nodes.Cluster, ID: s.Nodes.ClusterID}
	for _, record := range nodes.Records {
		nodes.Added = append(nodes.Added, record.Host)
	}
	slices.SortFunc(nodes.Added, func(a, b HostID) int { return slices.Compare(a.MACs, b.MACs) })
}

func (r *Rollout) fillHosts(known []HostID) {
	for mac, record := range r.Records {
		if len(record.Host.MACs) > 0 {
			continue
		}
		record.Host = HostID{MACs: []string{mac}}
		if i := slices.IndexFunc(known, func(host HostID) bool { return slices.Contains(host.MACs, mac) }); i >= 0 {
			record.Host = known[i]
		}
		r.Records[mac] = record
	}
}
