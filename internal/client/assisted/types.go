package assisted

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/store/redact"
)

// Cluster has the fields that we read of the service's cluster.
type Cluster struct {
	ID            string      `json:"id"`
	Name          string      `json:"name"`
	Status        string      `json:"status"`
	StatusInfo    string      `json:"status_info"`
	StatusUpdated time.Time   `json:"status_updated_at"`
	Validations   Validations `json:"validations_info"`
	Hosts         []Host      `json:"hosts"`
	Progress      struct {
		Percent int `json:"total_percentage"`
	} `json:"progress"`
	Preparation struct {
		Status string `json:"status"`
		Reason string `json:"reason"`
	} `json:"last-installation-preparation"`
}

// maskSecrets is for programs that use the Go API: the service's messages can quote the proxy's URL.
func (c *Cluster) maskSecrets() {
	texts := []*string{&c.StatusInfo, &c.Preparation.Reason}
	for i := range c.Hosts {
		texts = append(texts, &c.Hosts[i].StatusInfo, &c.Hosts[i].Progress.Info)
	}
	for _, text := range texts {
		*text = redact.ByLook(*text)
	}
}

// Host has the fields that we read of the service's host.
type Host struct {
	ID            string      `json:"id"`
	Name          string      `json:"requested_hostname"`
	Role          string      `json:"role"`
	SuggestedRole string      `json:"suggested_role"`
	Bootstrap     bool        `json:"bootstrap"`
	Status        string      `json:"status"`
	StatusInfo    string      `json:"status_info"`
	InventoryJSON string      `json:"inventory"`
	Validations   Validations `json:"validations_info"`
	Registered    time.Time   `json:"registered_at"`
	// Lookups is empty until the agent has reported on DNS.
	Lookups   string `json:"domain_name_resolutions"`
	CheckedIn string `json:"checked_in_at"`
	Progress  struct {
		Stage   string `json:"current_stage"`
		Info    string `json:"progress_info"`
		Percent int    `json:"installation_percentage"`
	} `json:"progress"`
	// InstallationDiskID is the ID of the selected disk. The service selects one by itself, whatever the hints say.
	InstallationDiskID string `json:"installation_disk_id"`
}

// Inventory is what a host's agent found.
type Inventory struct {
	Hostname   string `json:"hostname"`
	Interfaces []struct {
		MAC  string   `json:"mac_address"`
		IPv4 []string `json:"ipv4_addresses"`
		IPv6 []string `json:"ipv6_addresses"`
	} `json:"interfaces"`
	Disks  []Disk `json:"disks"`
	System struct {
		Serial string `json:"serial_number"`
	} `json:"system_vendor"`
}

// Inventory is empty until the agent has sent one.
func (h Host) Inventory() (inventory Inventory) {
	_ = json.Unmarshal([]byte(h.InventoryJSON), &inventory)
	return inventory
}

// HasMAC reports whether the inventory has a MAC. It decodes only an inventory that may, since they are large.
func (h Host) HasMAC(mac string) bool {
	if !strings.Contains(h.InventoryJSON, mac) && !strings.Contains(h.InventoryJSON, strings.ToUpper(mac)) {
		return false
	}
	for _, nic := range h.Inventory().Interfaces {
		if strings.EqualFold(nic.MAC, mac) {
			return true
		}
	}
	return false
}

// Validations is the results of the service's checks, as JSON in a string.
type Validations string

// Validation is the result of one check.
type Validation struct{ ID, Status, Message string }

// Failing leaves out the checks that pass or wait for another.
func (v Validations) Failing() []Validation {
	var groups map[string][]Validation
	_ = json.Unmarshal([]byte(v), &groups) // absent until first computed
	var failing []Validation
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		for _, check := range groups[name] {
			if check.Status == "failure" || check.Status == "error" {
				check.Message = redact.ByLook(check.Message)
				failing = append(failing, check)
			}
		}
	}
	return failing
}

// Event has no id: only its content distinguishes it.
type Event struct {
	Time     time.Time `json:"event_time"`
	Name     string    `json:"name"`
	Severity string    `json:"severity"`
	Message  string    `json:"message"`
	HostID   string    `json:"host_id"`
}

func (e Event) equal(other Event) bool {
	e.Time, other.Time = e.Time.UTC(), other.Time.UTC()
	return e == other
}
