package assistedtest

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"
)

type object = map[string]any

// Cluster is what a scripted service shows. Without an ID, no cluster is registered.
type Cluster struct {
	ID, Status, Info string
	Percent          int
	// Failing has the message of each failing validation, by its id.
	Failing map[string]string
	// PreparationFailure is why the last preparation failed, if it did.
	PreparationFailure string
	// InfraEnvRefusal is why the infra-env was refused, if it was.
	InfraEnvRefusal string
	Hosts           []Host
	// Events has the messages of the events, oldest first.
	Events []string
}

// Host is a host as a scripted service shows it.
type Host struct {
	Name, MAC, Role, Status, Stage, Progress string
	IsRendezvous                             bool
	// Address is an IPv4 address with its prefix length.
	Address, Info string
	Percent       int
	// Failing has the message of each failing validation, by its id.
	Failing map[string]string
	Serial  string
	Disks   []Disk
	// Age is the time between its registration and its last call.
	Age time.Duration
	// HasNoLookups is set until its agent has reported on DNS.
	HasNoLookups bool
}

// Disk is an SSD of 240 GB. Unfit is why it is not eligible, if it is not.
type Disk struct{ Name, Serial, Unfit string }

// Scripted is a service whose replies a test sets.
type Scripted struct {
	server
	cluster *Cluster
}

// StartScripted serves on port 8090 of an address, until the test ends. It accepts any token, and answers 503 until Show.
func StartScripted(tb testing.TB, address string) *Scripted {
	s := &Scripted{}
	s.start(tb, address, "", s.reply)
	return s
}

// StartCluster is StartScripted for a service that shows a cluster at once, and only to the holder of a token.
func StartCluster(tb testing.TB, address, token string, cluster Cluster) *Scripted {
	s := &Scripted{cluster: &cluster}
	s.start(tb, address, token, s.reply)
	return s
}

// Show is ShowCluster for a cluster that has only an id, a status and hosts.
func (s *Scripted) Show(id, status string, hosts ...Host) {
	s.ShowCluster(Cluster{ID: id, Status: status, Hosts: hosts})
}

// ShowCluster sets the cluster.
func (s *Scripted) ShowCluster(cluster Cluster) {
	cluster.Hosts = slices.Clone(cluster.Hosts)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.cluster = &cluster
}

func (s *Scripted) reply(resource string) (int, string) {
	switch {
	case s.cluster == nil:
		return http.StatusServiceUnavailable, ""
	case resource == "cluster":
		return http.StatusOK, encode(s.cluster.object())
	case resource == "clusters" && s.cluster.ID != "":
		return http.StatusOK, encode([]object{s.cluster.object()})
	case resource == "all-events" && s.cluster.InfraEnvRefusal != "":
		message := "Failed to register infra env. Error: " + s.cluster.InfraEnvRefusal
		return http.StatusOK, encode([]object{{"name": "infra_env_registration_failed", "severity": "error", "message": message}})
	case resource == "events":
		return http.StatusOK, encode(s.cluster.events())
	}
	return http.StatusOK, "[]"
}

func (c Cluster) object() object {
	hosts := []object{}
	for _, host := range c.Hosts {
		hosts = append(hosts, host.object())
	}
	cluster := object{
		"kind": "Cluster", "id": c.ID, "status": c.Status, "status_info": c.Info, "hosts": hosts,
		"progress": object{"total_percentage": c.Percent}, "validations_info": validations(c.Failing),
	}
	if c.PreparationFailure != "" {
		cluster["last-installation-preparation"] = object{"status": "failed", "reason": c.PreparationFailure}
	}
	return cluster
}

func (c Cluster) events() []object {
	events := []object{}
	for i, message := range c.Events {
		events = append(events, object{"event_time": time.Date(2026, 1, 1, 0, 0, i, 0, time.UTC), "severity": "info", "message": message})
	}
	return events
}

func (h Host) object() object {
	nic := object{"mac_address": h.MAC}
	if h.Address != "" {
		nic["ipv4_addresses"] = []string{h.Address}
	}
	disks := []object{}
	for _, disk := range h.Disks {
		disks = append(disks, object{
			"id": "/dev/" + disk.Name, "path": "/dev/" + disk.Name, "serial": disk.Serial, "drive_type": "SSD", "size_bytes": int64(240e9),
			"installation_eligibility": object{"eligible": disk.Unfit == "", "not_eligible_reasons": []string{disk.Unfit}},
		})
	}
	inventory := object{"hostname": h.Name, "interfaces": []object{nic}, "disks": disks, "system_vendor": object{"serial_number": h.Serial}}
	lookups, lastCall := `{"resolutions":[]}`, time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	if h.HasNoLookups {
		lookups = ""
	}
	return object{
		"registered_at": lastCall.Add(-h.Age), "checked_in_at": lastCall, "domain_name_resolutions": lookups,
		"id": h.MAC, "requested_hostname": h.Name, "role": h.Role, "bootstrap": h.IsRendezvous, "status": h.Status, "status_info": h.Info,
		"inventory":        encode(inventory),
		"validations_info": validations(h.Failing),
		"progress":         object{"current_stage": h.Stage, "progress_info": h.Progress, "installation_percentage": h.Percent},
	}
}

// validations returns JSON in a string, as the service does.
func validations(failing map[string]string) string {
	results := []object{}
	for _, id := range slices.Sorted(maps.Keys(failing)) {
		results = append(results, object{"id": id, "status": "failure", "message": failing[id]})
	}
	return encode(object{"network": results})
}

func encode(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}
