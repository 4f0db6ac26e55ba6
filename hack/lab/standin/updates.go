package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
)

// hostUpdate is the body of a PATCH of a host.
type hostUpdate struct {
	Name  string       `json:"host_name,omitempty"`
	Role  string       `json:"host_role,omitempty"`
	Disks []diskConfig `json:"disks_selected_config,omitempty"`
}

type diskConfig struct {
	ID   string `json:"id"`
	Role string `json:"role"`
}

func updateHost(r request) (any, error) {
	_, h, err := r.host()
	if err != nil {
		return nil, err
	}
	var given hostUpdate
	if err := decodeStrictly(r, &given); err != nil {
		return nil, err
	}
	if isInstalling(h.Status) {
		return nil, refuse(http.StatusConflict, "Host is in %s state, and cannot be updated", h.Status)
	}
	disks := h.inventory().Disks
	for _, selected := range given.Disks {
		i := slices.IndexFunc(disks, func(d disk) bool { return d.ID == selected.ID })
		if i < 0 || selected.Role != "install" {
			return nil, refuse(http.StatusConflict, "Requested installation disk is not part of the host's valid disks")
		}
		h.DiskID, h.Disk = disks[i].ID, disks[i].Path
	}
	h.Name, h.Role = cmp.Or(given.Name, h.Name), cmp.Or(given.Role, h.Role)
	return h, nil
}

// decodeStrictly refuses an unknown field, as the real service does.
func decodeStrictly(r request, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(r.body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	return nil
}

func deregisterHost(r request) (any, error) {
	c, h, err := r.host()
	if err != nil {
		return nil, err
	}
	c.Hosts = slices.DeleteFunc(c.Hosts, func(other *host) bool { return other == h })
	r.recordEvent("host_deregistered", "Host %s deregistered", h.Name)
	return nil, nil
}

func updateVIPs(r request) (any, error) {
	c, err := r.cluster()
	if err != nil {
		return nil, err
	}
	var given struct {
		APIVIPs     []struct{ IP string } `json:"api_vips"`
		IngressVIPs []struct{ IP string } `json:"ingress_vips"`
		APIVIP      string                `json:"api_vip"`
		IngressVIP  string                `json:"ingress_vip"`
	}
	if err := decodeStrictly(r, &given); err != nil {
		return nil, err
	}
	r.recordEvent("vips_updated", "The VIPs are %v and %v", given.APIVIPs, given.IngressVIPs)
	return c, nil
}

func updateNTPSources(r request) (any, error) {
	if _, err := r.cluster(); err != nil {
		return nil, err
	}
	var given struct {
		Sources string `json:"additional_ntp_sources"`
	}
	if err := decodeStrictly(r, &given); err != nil {
		return nil, err
	}
	r.recordEvent("ntp_updated", "The NTP sources are %s", given.Sources)
	return r.InfraEnv, nil
}

func getUISettings(r request) (any, error) {
	_, err := r.cluster()
	return r.UISettings, err
}

func putUISettings(r request) (any, error) {
	if _, err := r.cluster(); err != nil {
		return nil, err
	}
	err := decodeStrictly(r, &r.UISettings)
	return r.UISettings, err
}
