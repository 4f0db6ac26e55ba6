package bmctest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A client's tests prove something only if the fake refuses what a real BMC refuses.

const (
	insert  = "POST " + SlotPath + `/Actions/VirtualMedia.InsertMedia {"Image":"http://a/b.iso"}`
	eject   = "POST " + SlotPath + "/Actions/VirtualMedia.EjectMedia {}"
	powerOn = "POST " + SystemPath + `/Actions/ComputerSystem.Reset {"ResetType":"On"}`
	off     = "POST " + SystemPath + `/Actions/ComputerSystem.Reset {"ResetType":"ForceOff"}`
	once    = "PATCH " + SystemPath + ` {"Boot":{"BootSourceOverrideTarget":"Cd","BootSourceOverrideEnabled":"Once"}}`
	poll    = "GET /redfish/v1/TaskService/Tasks/0"
)

// send takes "METHOD path body", and uses basic authentication unless a header has a token.
func send(b *BMC, line string, headers ...string) *httptest.ResponseRecorder {
	parts := append(strings.SplitN(line, " ", 3), "")
	request := httptest.NewRequest(parts[0], parts[1], strings.NewReader(parts[2]))
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	if request.Header.Get("X-Auth-Token") == "" {
		request.SetBasicAuth(Username, Password)
	}
	reply := httptest.NewRecorder()
	b.ServeHTTP(reply, request)
	return reply
}

func TestQuirks(t *testing.T) {
	const image = "http://a/b.iso"
	const importCD = "POST " + ManagerPath + `/Actions/Oem.ImportSystemConfiguration ` +
		`{"ImportBuffer":"\"ServerBoot.1#FirstBootDevice\">VCD-DVD<","ShareParameters":{"Target":"ALL"}}`
	insertWithExtra := strings.Replace(insert, "{", `{"Inserted":true,`, 1)
	const patchSlot = "PATCH " + ManagerPath + "/VirtualMedia/EXT1 "
	for name, test := range map[string]struct {
		vendor          string
		quirks          Quirks
		requests        []string
		statuses, boots string
	}{
		"Once is spent":      {requests: []string{insert, once, powerOn, off, powerOn}, statuses: "204 204 204 204 204", boots: image + " disk"},
		"nothing twice":      {requests: []string{eject, insert, insert, off}, statuses: "400 204 400 409"},
		"invalid requests":   {requests: []string{"GET /x", "POST /x {}", "POST /x {", "POST " + SlotPath + " {}"}, statuses: "404 404 400 400"},
		"invalid target":     {requests: []string{strings.Replace(once, "Cd", "Tape", 1)}, statuses: "400"},
		"CDFirst":            {quirks: Quirks{CDFirst: true}, requests: []string{insert, powerOn}, statuses: "204 204", boots: image},
		"DropsOverride":      {quirks: Quirks{DropsOverride: true}, requests: []string{insert, once, powerOn}, statuses: "204 204 204", boots: "disk"},
		"FallsToLegacy":      {quirks: Quirks{FallsToLegacy: true}, requests: []string{once, powerOn}, statuses: "204 204", boots: "legacy"},
		"NeedsMode":          {quirks: Quirks{NeedsMode: true}, requests: []string{once}, statuses: "400"},
		"RefusesBootWhileOn": {quirks: Quirks{RefusesBootWhileOn: true}, requests: []string{powerOn, once}, statuses: "204 400", boots: "disk"},
		"Needs":              {quirks: Quirks{Needs: map[string][]byte{"UserName": nil}}, requests: []string{insert}, statuses: "400"},
		"DeadSlots":          {quirks: Quirks{DeadSlots: []string{"CD1"}}, requests: []string{insert}, statuses: "400"},
		"PowerOnConflicts": {
			quirks: Quirks{PowerOnConflicts: 1}, requests: []string{powerOn, off, powerOn, powerOn}, statuses: "204 204 409 204", boots: "disk disk",
		},
		"tasks": {
			quirks: Quirks{TaskPolls: 1, LateTaskPolls: 1}, requests: []string{insert, eject, poll, poll, poll, eject}, statuses: "202 400 404 202 200 202",
		},
		"iDRAC":      {vendor: "dell-idrac9", requests: []string{insert, importCD, poll, powerOn}, statuses: "204 202 202 204", boots: image},
		"iLO":        {vendor: "hpe-ilo5", requests: []string{once, strings.Replace(insert, "CD1", "1", 1)}, statuses: "428 400"},
		"Supermicro": {vendor: "supermicro", requests: []string{insertWithExtra, insert, "GET " + SlotPath}, statuses: "400 204 200"},
		"OpenBMC":    {vendor: "nvidia-openbmc", requests: []string{once, strings.Replace(once, " {", "/Settings {", 1)}, statuses: "400 204"},
		"XCC": {
			vendor:   "lenovo-xcc",
			requests: []string{patchSlot + `{"Image":"x"}`, patchSlot + `{"Image":"x","Inserted":true}`, patchSlot + `{"Inserted":false}`},
			statuses: "400 204 204",
		},
	} {
		b := Plain("S1")
		b.Quirks = test.quirks
		if test.vendor != "" {
			b = Like(t, test.vendor, "S1", "52:54:00:00:00:01")
		}
		var statuses []string
		for _, request := range test.requests {
			statuses = append(statuses, strconv.Itoa(send(b, request).Code))
		}
		assert.Equal(t, test.statuses, strings.Join(statuses, " "), name)
		assert.Equal(t, test.boots, strings.Join(b.State().Boots, " "), name)
	}
}

func TestSessions(t *testing.T) {
	const logIn = `POST /redfish/v1/SessionService/Sessions {"UserName":"admin","Password":"`
	b := Plain("S1")
	assert.Equal(t, http.StatusUnauthorized, send(b, logIn+`wrong"}`).Code)
	session := send(b, logIn+Password+`"}`).Header()
	token := cmp.Or(session.Get("X-Auth-Token"), "missing")
	assert.Equal(t, http.StatusOK, send(b, "GET "+SystemPath, "X-Auth-Token", token).Code)
	b.ExpireSessions()
	assert.Equal(t, http.StatusUnauthorized, send(b, "GET "+SystemPath, "X-Auth-Token", token).Code)
	assert.Equal(t, 1, b.State().Sessions)
	send(b, "DELETE "+session.Get("Location"))
	assert.Zero(t, b.State().Sessions)
}

func TestEachFormOfETagIsTheOnlyOneAccepted(t *testing.T) {
	for _, required := range []string{"weak", "strong", "unquoted", "absent"} {
		for i, given := range []string{"weak", "strong", "unquoted", "absent"} {
			b := Plain("S1")
			b.IfMatch = required
			weak := send(b, "GET "+SystemPath).Header().Get("ETag")
			tag := []string{weak, weak[2:], weak[3 : len(weak)-1], ""}[i]
			assert.Equal(t, given == required, send(b, once, "If-Match", tag).Code == http.StatusNoContent, "%s for %s", given, required)
		}
	}
}

func TestRebootSpendsAOneTimeOverride(t *testing.T) {
	b := Plain("S1")
	send(b, insert)
	send(b, once)
	require.Equal(t, "Cd", b.State().Override)
	assert.Equal(t, []bool{true, false}, []bool{b.Reboot(), b.Reboot()})
	assert.Empty(t, b.State().Boots)
}

func TestAddedAdaptersAreLinked(t *testing.T) {
	b := Plain("S1")
	b.AddAdapter(b.AddChassis("1", "52:54:00:00:00:01", SystemPath), "Ports", Object{"LinkStatus": "Up"})
	var adapters struct{ Members []Object }
	require.NoError(t, json.Unmarshal(send(b, "GET /redfish/v1/Chassis/1/Adapters").Body.Bytes(), &adapters))
	assert.Equal(t, []Object{Link("/redfish/v1/Chassis/1/Adapters/1"), Link("/redfish/v1/Chassis/1/Adapters/Ports")}, adapters.Members)
}
