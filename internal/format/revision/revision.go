// Package revision describes the values that an install runs with, in a form that has no secret, and compares two sets of them.
// An image holds its revision, the rendezvous host posts the current one in its service, and the asset directory keeps the last.
package revision

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
)

// Format is the version of the JSON form, which the hosts' scripts read too.
const Format = 1

// The reasons for which the rendezvous host does not start the install.
const (
	// Applying lasts from before the first change in the service until the host has the new files.
	Applying = "applying"
	// AwaitsImage lasts until the host is booted from a new image.
	AwaitsImage = "image"
	// Refused is set by the host, when the service does not register the new files.
	Refused = "refused"
)

// Revision is one state of an install's files.
type Revision struct {
	Format int `json:"format"`
	// ID is that of the request that made this revision, or a sum of an image's.
	ID string `json:"id"`
	// Settings has the cluster's values by name. A secret or long value is a Digest.
	Settings map[string]string `json:"settings"`
	Hosts    []Host            `json:"hosts"`

	// Outdated lists the hosts that an apply has removed, or found to need a new image.
	Outdated []Outdated `json:"outdated,omitempty"`
	// Hold is one of the reasons, or empty. Refusal is the service's message, for Refused.
	Hold    string `json:"hold,omitempty"`
	Refusal string `json:"refusal,omitempty"`
	// Update is set in a request that the rendezvous host has not taken yet.
	Update *Update `json:"update,omitempty"`
}

// Host is what the files say of a host.
type Host struct {
	Name  string   `json:"name,omitempty"`
	Role  string   `json:"role,omitempty"`
	MACs  []string `json:"macs"`
	Hints string   `json:"hints,omitempty"`
	// Network is a Digest of the static network and its MACs, or empty for DHCP.
	Network   string       `json:"network,omitempty"`
	Addresses []netip.Addr `json:"addresses,omitempty"`
	// WipeDisks lists them, or is a Digest of many.
	WipeDisks string `json:"wipeDisks,omitempty"`
	// IsFencedByName is set if the client finds its fencing credentials by the name that it booted with.
	IsFencedByName bool `json:"fencedByName,omitempty"`
}

// Label names the host in messages.
func (h Host) Label() string {
	if h.Name == "" && len(h.MACs) > 0 {
		return h.MACs[0]
	}
	return h.Name
}

// SharesMAC reports whether the host has any of the MACs.
func (h Host) SharesMAC(macs []string) bool {
	return slices.ContainsFunc(h.MACs, func(mac string) bool { return slices.Contains(macs, mac) })
}

// Update is what the rendezvous host puts in place of its own. It is empty in a request that only holds the install.
type Update struct {
	Files     []File            `json:"files,omitempty"`
	Variables map[string]string `json:"variables,omitempty"`
	// RegistersAgain has the host empty its database, and register the cluster from the new files.
	RegistersAgain bool `json:"registerAgain,omitempty"`
}

// File has a path below /etc/assisted, and its mode in octal.
type File struct {
	Path string `json:"path"`
	Mode string `json:"mode"`
	Data []byte `json:"data"`
}

const digestPrefix = "sha256:"

// Digest stands for values that JSON can encode.
func Digest(values ...any) string {
	text, _ := json.Marshal(values)
	return fmt.Sprintf("%s%.12x", digestPrefix, sha256.Sum256(text))
}

// Sum is the same for two revisions of the same files.
func (r Revision) Sum() string { return Digest(r.Settings, r.Hosts) }

// Parse reads the JSON form.
func Parse(text []byte) (Revision, error) {
	var r Revision
	if err := json.Unmarshal(text, &r); err != nil {
		return Revision{}, fmt.Errorf("it is not the JSON that bareboot wrote: %w", err)
	}
	if r.Format != Format {
		return Revision{}, fmt.Errorf("it has format %d, and this bareboot reads %d", r.Format, Format)
	}
	return r, nil
}
