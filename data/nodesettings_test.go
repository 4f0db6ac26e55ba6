//go:build linux

package data_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// callsFor returns the calls that has_node_settings makes for a registered host, and then "done" if it needs none.
func callsFor(t *testing.T, settings string, registered map[string]any) string {
	h := newHost(t)
	h.fake("curl", `echo "${*: -1} $(cat)" | sed 's,.*/hosts/,,' >>"$ROOT/sent"`)
	if settings != "" {
		h.write("/etc/assisted/hostconfig/node-settings.json", `{"hosts": [{"name": "a", "macs": ["52:54:00:00:01:00"], `+settings+`}]}`)
	}
	registered["id"] = "h1"
	registered["inventory"] = `{"interfaces": [{"name": "eno1", "type": "physical", "mac_address": "52:54:00:00:01:00"},
		{"name": "eth0.7", "type": "vlan", "mac_address": "52:54:00:00:01:00"}], "disks": [
		{"id": "local", "name": "sda", "drive_type": "SSD"}, {"id": "both paths", "name": "dm-0", "drive_type": "Multipath"},
		{"id": "one path", "name": "sdb", "drive_type": "iSCSI", "holders": "dm-0"}]}`
	hosts, _ := json.Marshal([]any{map[string]any{"id": "discovering"}, map[string]any{"id": "other", "inventory": `{"interfaces": [{"mac_address": "a"}]}`}, registered})
	h.write("/hosts.json", string(hosts))
	outcome := h.run(`source "$LIB/node-settings.sh"; has_node_settings <"$ROOT/hosts.json" >/dev/null && echo done`)
	return h.read("/sent") + h.read("/run/bareboot/status/43-node-settings") + outcome
}

func TestNodeSettingsAreSetUntilTheServiceShowsThem(t *testing.T) {
	const (
		arguments = `"installerArgs": ["--append-karg", "vlan=eth0.7:{52:54:00:00:01:00}"]`
		ignition  = `"ignition": {"ignition": {"version": "3.2.0"}, "systemd": {"units": [{"name": "a\\x2db.mount"}]}}`
	)
	type host = map[string]any
	assert.Equal(t, "done", callsFor(t, "", host{}))
	assert.Equal(t, `h1/installer-args {"args":["--append-karg","vlan=eth0.7:eno1"]}`+"\n"+
		`h1/ignition {"config":"{\"ignition\":{\"version\":\"3.2.0\"},\"systemd\":{\"units\":[{\"name\":\"a\\\\x2db.mount\"}]}}"}`+"\n",
		callsFor(t, arguments+", "+ignition, host{}))
	assert.Equal(t, "done", callsFor(t, arguments+", "+ignition, host{
		"installer_args":            `["--append-karg","vlan=eth0.7:eno1"]`,
		"ignition_config_overrides": `{"systemd": {"units": [{"name": "a\\x2db.mount"}]}, "ignition": {"version": "3.2.0"}}`,
	}))

	const ofAnAppliance = `["--save-partlabel","agent*","--append-karg","old"]`
	assert.Equal(t, `h1/installer-args {"args":["--save-partlabel","agent*","--append-karg","vlan=eth0.7:eno1"]}`+"\n",
		callsFor(t, arguments, host{"installer_args": ofAnAppliance}))
	assert.NotContains(t, callsFor(t, ignition, host{"installer_args": ofAnAppliance}), "installer-args")

	assert.Equal(t, "PROBLEM: nothing is installed without its kernel arguments: a has no NIC with 52:54:00:00:01:09\n",
		callsFor(t, `"installerArgs": ["--append-karg", "vlan=v7:{52:54:00:00:01:09}"]`, host{}))
}

func TestArgumentsForTangAreKeptFromAnISCSIRoot(t *testing.T) {
	const arguments = `"installerArgs": ["--append-karg", "ip=dhcp"]`
	for disk, isRefused := range map[string]bool{"local": false, "one path": true, "both paths": true} {
		calls := callsFor(t, arguments+`, "needsLocalDisk": true`, map[string]any{"installation_disk_id": disk})
		assert.Equal(t, isRefused, strings.Contains(calls, "would cut a off from its iSCSI disk"), calls)
		assert.Equal(t, !isRefused, strings.Contains(calls, "installer-args"), calls)
		assert.Contains(t, callsFor(t, arguments, map[string]any{"installation_disk_id": disk}), "installer-args")
	}
}
