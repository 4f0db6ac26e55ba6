package main

import (
	"fmt"
	"log"
	"slices"
	"time"
)

// state is what the database holds. Keys in lower case are those of the real API.
type state struct {
	Clusters []*cluster
	InfraEnv *infraEnv
	Events   []event
	// UISettings is the first cluster's.
	UISettings string
}

type cluster struct {
	ID          string  `json:"id"`
	Name        string  `json:"name"`
	BaseDomain  string  `json:"base_dns_domain"`
	Status      string  `json:"status"`
	StatusInfo  string  `json:"status_info"`
	Validations string  `json:"validations_info,omitempty"`
	Overrides   string  `json:"install_config_overrides,omitempty"`
	Hosts       []*host `json:"hosts"`
	Progress    struct {
		Total int `json:"total_percentage,omitempty"`
	} `json:"progress"`
	Preparation struct {
		Status string `json:"status,omitempty"`
		Reason string `json:"reason,omitempty"`
	} `json:"last-installation-preparation"`

	ControlPlane int
	ReleaseImage string
	Requests     int
	Since        time.Time
}

type infraEnv struct {
	ID        string `json:"id"`
	ClusterID string `json:"cluster_id"`

	Architecture  string
	StaticNetwork bool
}

type host struct {
	ID          string `json:"id"`
	Name        string `json:"requested_hostname"`
	Role        string `json:"role"`
	Bootstrap   bool   `json:"bootstrap,omitempty"`
	Status      string `json:"status"`
	StatusInfo  string `json:"status_info"`
	Inventory   string `json:"inventory,omitempty"`
	Validations string `json:"validations_info,omitempty"`
	Disk        string `json:"installation_disk_path,omitempty"`
	DiskID      string `json:"installation_disk_id,omitempty"`
	// InstallerArgs is a JSON list.
	InstallerArgs string `json:"installer_args,omitempty"`
	Ignition      string `json:"ignition_config_overrides,omitempty"`
	Progress      struct {
		step
		Percent int `json:"installation_percentage,omitempty"`
	} `json:"progress"`
	RegisteredAt time.Time `json:"registered_at"`
}

// step is what the installer reports.
type step struct {
	Stage string `json:"current_stage,omitempty"`
	Info  string `json:"progress_info,omitempty"`
}

type inventory struct {
	Hostname   string `json:"hostname"`
	Interfaces []nic  `json:"interfaces"`
	Disks      []disk `json:"disks"`
	CPU        struct {
		Count int `json:"count"`
	} `json:"cpu"`
	Memory struct {
		Bytes int64 `json:"physical_bytes"`
	} `json:"memory"`
}

type nic struct {
	IPv4 []string `json:"ipv4_addresses"`
	IPv6 []string `json:"ipv6_addresses"`
	Name string   `json:"name"`
	MAC  string   `json:"mac_address"`
	Type string   `json:"type"`
}

type disk struct {
	ID     string `json:"id"`
	Path   string `json:"path"`
	ByPath string `json:"by_path"`
	Serial string `json:"serial"`
	// Bootable is true once an install has written it.
	Bootable    bool `json:"bootable,omitempty"`
	Eligibility struct {
		IsEligible bool `json:"eligible"`
	} `json:"installation_eligibility"`
	Size int64 `json:"size_bytes"`
}

func (i inventory) hasMAC(macs ...string) bool {
	return slices.ContainsFunc(i.Interfaces, func(n nic) bool { return slices.Contains(macs, n.MAC) })
}

type event struct {
	Time      time.Time `json:"event_time"`
	Name      string    `json:"name"`
	Severity  string    `json:"severity"`
	Message   string    `json:"message"`
	ClusterID string    `json:"cluster_id"`
}

// recordEvent records an event, and logs it for the lab.
func (s *state) recordEvent(name, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	log.Print(message)
	now := time.Now().UTC().Truncate(time.Millisecond)
	s.Events = append(s.Events, event{now, name, "info", message, s.Clusters[0].ID})
}

// instruction is the service's answer to an agent's poll.
type instruction struct {
	// Stage is the next one to report, or empty.
	Stage          string
	InstallerImage string
	InstallerArgs  string
	CopyNetwork    bool
	Disk           string
	IsSingleNode   bool
}
