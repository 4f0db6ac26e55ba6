//go:build linux

package data_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/revision"
)

const (
	ownMAC   = "52:54:00:00:01:00"
	otherMAC = "52:54:00:00:02:00"
	hints    = "/etc/assisted/hostconfig/a/root-device-hints.yaml"
	infraEnv = "spec:\n  nmStateConfigLabelSelector: {}\n"
)

// rendezvous is a host whose service has only ui-settings, in /ui-settings.
type rendezvous struct{ host }

func newRendezvous(t *testing.T) rendezvous {
	h := rendezvous{newHost(t)}
	h.fake("curl", `if [[ $* == *PUT* ]]; then cat >"$ROOT/ui-settings"; else cat "$ROOT/ui-settings"; fi`)
	h.write("/ui-settings", `""`)
	h.write("/etc/bareboot/settings", "EXPECTED_HOSTS=3\nSERVICE_IMAGE=ours\n")
	h.write("/etc/bareboot/service.env", "AUTH_TYPE=none\n")
	h.write("/etc/bareboot/revision.json", h.encode(revision.Revision{
		Format: 1, ID: "image", Settings: map[string]string{revision.ManifestPrefix + "old one.yaml": "sum"},
		Hosts: []revision.Host{{Name: "a", MACs: []string{ownMAC}, Network: "first"}},
	}))
	for _, name := range []string{"manifests/pull-secret.yaml", "extra-manifests/old one.yaml", "extra-manifests/appliance.yaml"} {
		h.write("/etc/assisted/"+name, "old")
	}
	h.write(hints, "old")
	h.write("/run/bareboot/cluster-registered", "")
	h.write("/run/bareboot/hosts-configured", "[]")
	return h
}

func (h rendezvous) encode(value any) string {
	text, err := json.Marshal(value)
	require.NoError(h.t, err)
	return string(text)
}

func (h rendezvous) post(r revision.Revision) {
	r.Format = revision.Format
	h.write("/ui-settings", h.encode(h.encode(r)))
}

func (h rendezvous) posted() revision.Revision {
	var text string
	require.NoError(h.t, json.Unmarshal([]byte(h.read("/ui-settings")), &text))
	posted, err := revision.Parse([]byte(text))
	require.NoError(h.t, err)
	return posted
}

func (h rendezvous) call(script string) string { return h.run(`source "$LIB/update.sh"; ` + script) }

func (h rendezvous) poll() string {
	return h.call(`fetch_update c "$ROOT/request" && take_update c "$ROOT/request"`)
}

func update(registersAgain bool, path string) revision.Revision {
	return revision.Revision{ID: "new", Update: &revision.Update{
		Files: []revision.File{
			{Path: path, Mode: "600", Data: []byte("new")},
			{Path: "manifests/infraenv.yaml", Mode: "600", Data: []byte(infraEnv)},
			{Path: "hostconfig/a/empty", Mode: "644"},
		},
		Variables: map[string]string{"EXPECTED_HOSTS": "4", "SERVICE_IMAGE": "theirs"}, RegistersAgain: registersAgain,
	}}
}

func TestAnUpdateReplacesTheImagesFiles(t *testing.T) {
	h := newRendezvous(t)
	assert.Empty(t, h.poll())
	assert.Equal(t, "image", h.posted().ID)

	h.post(revision.Revision{ID: "hold", Hold: revision.Applying, Settings: h.posted().Settings, Update: &revision.Update{}})
	h.poll()
	assert.Nil(t, h.posted().Update)
	assert.Equal(t, revision.Applying, h.call("hold_reason"))
	assert.Equal(t, "old", h.read(hints))

	h.write("/run/bareboot/own-selector", "  nmStateConfigLabelSelector: {matchLabels: own}\n")
	h.write("/etc/assisted/manifests/nmstateconfig.yaml", "own")
	h.post(update(false, "hostconfig/a/root-device-hints.yaml"))
	assert.Equal(t, "Took an update from bareboot agent apply", h.poll())
	assert.Equal(t, revision.Revision{Format: 1, ID: "new"}, h.posted())
	assert.Empty(t, h.call("hold_reason"))
	assert.Equal(t, "new", h.read(hints))
	assert.Equal(t, "EXPECTED_HOSTS=4\nSERVICE_IMAGE=ours\n", h.read("/etc/bareboot/settings"))
	assert.Empty(t, h.read("/run/bareboot/hosts-configured"))
	assert.Equal(t, "appliance.yaml\ninfraenv.yaml\nnmstateconfig.yaml\npull-secret.yaml",
		h.run(`cd "$ROOT/etc/assisted" && ls extra-manifests && ls manifests`))
	assert.Contains(t, h.read("/etc/assisted/manifests/infraenv.yaml"), "matchLabels: own")
	assert.NotContains(t, h.run(`ls "$ROOT/etc/assisted"`), "update")
	assert.NotContains(t, h.read("/calls"), "systemctl")

	// The workstation posts its request again in a new database.
	h.post(update(true, "hostconfig/a/root-device-hints.yaml"))
	assert.Empty(t, h.poll())
	assert.Nil(t, h.posted().Update)
}

func TestAnUpdateStaysInItsFolders(t *testing.T) {
	for _, path := range []string{"network/a", "manifests/../../bareboot/settings", "/manifests/a"} {
		h := newRendezvous(t)
		h.post(update(false, path))
		h.poll()
		assert.Equal(t, "old", h.read(hints), path)
		assert.Contains(t, h.read("/etc/bareboot/settings"), "EXPECTED_HOSTS=3", path)
	}
}

func TestAnUpdateThatIsNotRegisteredIsUndoneAndHeld(t *testing.T) {
	for reason, tries := range map[string]int{"Code: 400 Reason: no": 1, "the registry timed out": 3} {
		h := newRendezvous(t)
		h.post(update(true, "hostconfig/a/root-device-hints.yaml"))
		h.poll()
		assert.Contains(t, h.read("/calls"), "systemctl restart --no-block bareboot-database.service")
		for range tries {
			assert.Equal(t, "new", h.read(hints), reason)
			h.call("fall_back '" + reason + "'")
		}
		assert.Equal(t, "old", h.read(hints), reason)
		h.poll()
		posted := h.posted()
		assert.Equal(t, []string{"new", revision.Refused, reason}, []string{posted.ID, posted.Hold, posted.Refusal})
	}
}

func TestAHostKnowsWhetherItIsOutdated(t *testing.T) {
	own, listed := []string{ownMAC}, []revision.Host{{MACs: []string{"52:54:00:00:01:01"}}}
	for name, c := range map[string]struct {
		hosts []revision.Host
		entry revision.Outdated
		want  string
	}{
		"another host":        {listed, revision.Outdated{MACs: []string{otherMAC}, Network: "second"}, ""},
		"booted again":        {listed, revision.Outdated{MACs: own, Network: "first", OldName: "b"}, ""},
		"another network":     {listed, revision.Outdated{MACs: own, Network: "second"}, "boot it again"},
		"other disks to wipe": {listed, revision.Outdated{MACs: own, Network: "first", WipeDisks: "S1"}, "boot it again"},
		"now DHCP":            {listed, revision.Outdated{MACs: own}, "boot it again"},
		"its old name":        {listed, revision.Outdated{MACs: own, Network: "first", OldName: "a"}, "boot it again"},
		"removed":             {nil, revision.Outdated{MACs: own, IsRemoved: true}, "taken out of the cluster"},
		"its other NIC stays": {listed, revision.Outdated{MACs: own, IsRemoved: true}, ""},
	} {
		h := newRendezvous(t)
		h.post(revision.Revision{Hosts: c.hosts, Outdated: []revision.Outdated{c.entry}})
		if c.want == "" {
			assert.Equal(t, "1", h.call("is_outdated c; echo $?"), name)
			continue
		}
		assert.Contains(t, h.call("is_outdated c"), c.want, name)
		h.fake("curl", "exit 7")
		assert.Equal(t, "0", h.call("is_outdated c; echo $?"), "%s: the last answer stands", name)
	}
}
