package redfish_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/config"
)

func assertSplit(t *testing.T, err error, wantMessage, wantHint string) {
	t.Helper()
	require.Error(t, err, wantMessage)
	message, advice := hint.Split(err)
	assert.Contains(t, message, wantMessage)
	assert.Contains(t, advice, wantHint)
}

func TestFailuresHaveCauseAndHint(t *testing.T) {
	t.Parallel()
	reject := func(part string, status int, body []byte) *bmctest.BMC {
		return rejecting(plain(bmctest.Quirks{}), part, status, body)
	}
	without := func(key string) *bmctest.BMC {
		b := plain(bmctest.Quirks{})
		delete(b.System(), key)
		return b
	}
	oneDetail := []byte(`{"error": {"@Message.ExtendedInfo": {"MessageId": "RAC0720", "Message": "No  file.", "Resolution": "None."}}}`)
	for _, test := range []struct {
		bmc           *bmctest.BMC
		message, hint string
	}{
		{plain(bmctest.Quirks{DropsOverride: true}), "set the boot override: the BMC accepted the override, but does not show it", "boot menu"},
		{reject("Insert", 400, oneDetail), "insert the image: slot CD1: HTTP 400: RAC0720 No file.", "reaches the image's URL"},
		{reject("Insert", 403, errorBody("OemLicenseNotPassed")), "HTTP 403", "needs a licence"},
		{reject("Insert", 403, nil), "HTTP 403: Forbidden", "privileges for power and virtual media"},
		{reject("Insert", 200, nil), "does not show it as inserted", "check that it reaches the URL"},
		{reject("Insert", 206, nil), "not valid Redfish JSON", ""},
		{reject("Sessions", 503, errorBody("RAC0218")), "log in: HTTP 503", "close its other sessions"},
		{reject("Sessions", 401, errorBody(bmctest.Password+" is wrong")), "log in: HTTP 401: <masked> is wrong", "check the BMC's username"},
		{rejecting(idrac10(bmctest.Quirks{}), "Import", 400, errorBody("a job is pending")), "set the boot override: HTTP 400: a job is pending", ""},
		{without("Boot"), "has no boot override", "update its BIOS"},
		{without("Links"), "has no virtual drive", "enable virtual media"},
	} {
		assertSplit(t, boot(t.Context(), serve(t, test.bmc)), test.message, test.hint)
		assert.Empty(t, test.bmc.State().Boots)
		assert.Empty(t, test.bmc.State().Images)
	}
}

func TestWrongServerErrorsHaveHints(t *testing.T) {
	const neighbour = "52:54:00:00:02:00"
	b := plain(bmctest.Quirks{})
	b.AddSystem("2", neighbour)
	for _, test := range []struct{ serial, mac, message, hint string }{
		{"S2", mac, `serial number S1, and not "S2"`, "serialNumber in bmc.yaml"},
		{"", neighbour, "a MAC of its system /redfish/v1/Systems/2", "correct the BMC's address"},
		{"", "52:54:00:00:09:00", "which has " + mac, "as serialNumber"},
	} {
		_, err := verify(t, b, test.serial, test.mac)
		assert.ErrorIs(t, err, redfish.ErrWrongServer)
		assertSplit(t, err, test.message, test.hint)
	}
}

func TestAddressesWithoutTheSystem(t *testing.T) {
	e := serve(t, plain(bmctest.Quirks{}))
	e.Address.System = "/redfish/v1/Systems/9"
	assertSplit(t, boot(t.Context(), e), "has no system /redfish/v1/Systems/9", "it has "+bmctest.SystemPath)

	for _, handler := range []http.HandlerFunc{
		http.NotFound,
		func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") },
		func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") },
	} {
		server := httptest.NewServer(handler)
		e.Address.Origin = server.URL
		assertSplit(t, boot(t.Context(), e), "no Redfish service answers", "Redfish is enabled")
		server.Close()
	}
	err := boot(t.Context(), e)
	assert.ErrorIs(t, err, redfish.ErrUnreachable)
	assertSplit(t, err, "the connection is refused", "management network")
}

func TestAServerThatAnswersWithTLS10GetsTheLegacyHint(t *testing.T) {
	serverHello := slices.Concat([]byte{22, 3, 1, 0, 42, 2, 0, 0, 38, 3, 1}, make([]byte, 32), []byte{0, 0, 0x2f, 0})
	listener := httptest.NewUnstartedServer(nil).Listener
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_, _ = conn.Write(serverHello)
			_, _ = io.Copy(io.Discard, conn)
		}
	}()
	e := redfish.Endpoint{}
	e.Address.Origin = "https://" + listener.Addr().String()
	err := boot(t.Context(), e)
	assert.ErrorAs(t, err, new(*redfish.LegacyTLSError))
	assertSplit(t, err, "unsupported protocol version 301", "legacyTLS: true")
}

func TestInvalidEndpoints(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "empty.pem"), nil, 0o600))
	for _, test := range []struct {
		access        config.BMCAccess
		message, hint string
	}{
		{config.BMCAccess{Password: "x"}, "no username or no password", "add them in bmc.yaml"},
		{config.BMCAccess{Username: "u", PasswordEnv: "BMC_PASSWORD"}, "the variable BMC_PASSWORD is empty", "set it"},
		{config.BMCAccess{Username: "u", Password: "x", CAFile: "empty.pem"}, "empty.pem holds no PEM certificate", "correct caFile"},
		{config.BMCAccess{Username: "u", Password: "x", CAFile: "gone.pem"}, "gone.pem", "correct caFile"},
	} {
		_, err := redfish.NewEndpoint(config.BMCHost{Address: "bmc", BMCAccess: test.access}, dir, func(string) string { return "" })
		assertSplit(t, err, test.message, test.hint)
	}
}
