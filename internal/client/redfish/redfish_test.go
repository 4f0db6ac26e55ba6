package redfish_test

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/format/bmcaddr"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/internal/testutil/testca"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
	"github.com/bareboot/bareboot/pkg/config"
)

const (
	image = "http://192.0.2.1:8080/token/agent.iso"
	mac   = "52:54:00:00:01:00"
)

type object = bmctest.Object

func serve(t *testing.T, b *bmctest.BMC) redfish.Endpoint {
	server := httptest.NewServer(b)
	t.Cleanup(func() {
		server.Close()
		assert.Zero(t, b.State().Sessions, "sessions left open")
	})
	return redfish.Endpoint{Address: bmcaddr.Address{Origin: server.URL}, Username: bmctest.Username, Password: bmctest.Password, Tick: 10 * time.Millisecond}
}

func boot(ctx context.Context, e redfish.Endpoint) error {
	return redfish.With(ctx, e, func(c *redfish.Client) error {
		if err := c.Arm(ctx, image); err != nil {
			return err
		}
		return c.SetPower(ctx, redfish.On)
	})
}

func eject(t *testing.T, e redfish.Endpoint, images ...string) (found bool) {
	require.NoError(t, redfish.With(t.Context(), e, func(c *redfish.Client) (err error) {
		if found, err = c.Eject(t.Context(), images...); found {
			return c.EndOverride(t.Context())
		}
		return err
	}))
	return found
}

// bootsTwice also covers a running host with our own image still in.
func bootsTwice(t *testing.T, b *bmctest.BMC, e redfish.Endpoint) {
	t.Helper()
	require.NoError(t, boot(t.Context(), e))
	require.NoError(t, boot(t.Context(), e))
	assert.Equal(t, []string{image, image}, b.State().Boots)
	assert.False(t, eject(t, e, "http://192.0.2.1:8080/other/agent.iso"))
	assert.True(t, eject(t, e, image))
	assert.Empty(t, b.State().Images)
	assert.Contains(t, []string{"", "Hdd"}, b.State().Override)
}

func TestRecordedVendors(t *testing.T) {
	for vendor, want := range map[string]struct{ system, slot, mac, serial, wwn string }{
		"dell-idrac9":    {slot: "Systems/System.Embedded.1/VirtualMedia/1/", mac: "e4:3d:1a:13:27:f0", serial: "61X0A002TCD8"},
		"hpe-ilo5":       {slot: "VirtualMedia/2/", mac: "b8:3f:d2:d7:f7:4a", serial: "S6C1NA0TA01511", wwn: "0x600508b1001c2f6607d327ae65e786c6"},
		"hpe-ilo6":       {slot: "VirtualMedia/2/", mac: "58:a2:e1:03:96:f3", serial: "S70XNN0XC13973", wwn: "0x600062b2218e23802fdc23942a65f7aa"},
		"lenovo-xcc":     {slot: "VirtualMedia/EXT1", mac: "00:62:0b:4c:28:4e", serial: "233442ABA3AB"},
		"supermicro":     {slot: "VirtualMedia1/", mac: "7c:c2:55:79:3f:8e", serial: "S6CKNN0W502286"},
		"nvidia-openbmc": {slot: "VirtualMedia/USB1/", system: "/redfish/v1/Systems/System_0"},
	} {
		t.Run(vendor, func(t *testing.T) {
			b := bmctest.Recorded(t, vendor)
			e := serve(t, b)
			if want.system != "" {
				require.ErrorContains(t, boot(t.Context(), e), "has 2 systems: "+want.system)
			}
			e.Address.System = want.system
			require.NoError(t, redfish.With(t.Context(), e, func(c *redfish.Client) error {
				found, err := c.Identify(t.Context(), []string{mac, want.mac})
				require.NoError(t, err)
				assert.Equal(t, want.mac, found)
				if _, err = c.Identify(t.Context(), []string{"0a:8f:c3:a5:8a:71", "be:3a:f2:b6:05:9f"}); want.mac != "" {
					assert.ErrorIs(t, err, redfish.ErrWrongServer, "the link to the BMC is no port of the host")
				}
				disks, err := c.Disks(t.Context())
				assert.Contains(t, fmt.Sprint(disks), want.serial)
				assert.Contains(t, fmt.Sprint(disks), want.wwn)
				return err
			}))
			assert.Empty(t, b.State().Changes)
			bootsTwice(t, b, e)
			assert.Contains(t, b.State().Changes[1], want.slot)
		})
	}
}

func recordedError(t *testing.T, name string) []byte {
	data, err := os.ReadFile(testenv.SharedData(t, "redfish", "errors", name+".json"))
	require.NoError(t, err)
	return data
}

func dell(t *testing.T, model, firmware string) *bmctest.BMC {
	b := bmctest.Recorded(t, "dell-idrac9")
	manager := b.Resources["/redfish/v1/Managers/iDRAC.Embedded.1"]
	manager["Model"], manager["FirmwareVersion"], b.CDTarget = model, firmware, "Import"
	return b
}

func plain(quirks bmctest.Quirks) *bmctest.BMC {
	b := bmctest.Plain("S1", mac)
	b.Quirks = quirks
	return b
}

// These BMCs were not recorded, and are made up from what other clients do for them.
func TestDocumentedVendors(t *testing.T) {
	for name, build := range map[string]func(*testing.T) *bmctest.BMC{
		"iDRAC 8": func(t *testing.T) *bmctest.BMC {
			b := dell(t, "13G Monolithic", "2.86.86.86")
			delete(b.System(), "VirtualMedia")
			return b
		},
		"iDRAC 9 before 6": func(t *testing.T) *bmctest.BMC { return dell(t, "14G Monolithic", "5.10.50.00") },
		"iDRAC 10":         func(t *testing.T) *bmctest.BMC { return dell(t, "17G Monolithic", "1.20.10.50") },
		"sushy-tools":      func(*testing.T) *bmctest.BMC { return plain(bmctest.Quirks{NoSessions: true, AlwaysContinuous: true}) },
		"AMI": func(t *testing.T) *bmctest.BMC {
			b := plain(bmctest.Quirks{NeedsMode: true, IfMatch: "strong", Needs: map[string][]byte{
				"TransferProtocolType": recordedError(t, "insert-needs-protocol-1"), "TransferMethod": recordedError(t, "insert-needs-method"), "UserName": recordedError(t, "insert-needs-username"),
			}})
			b.Resources["/redfish/v1"]["Vendor"] = "AMI"
			return b
		},
		"a slot for the console alone": func(t *testing.T) *bmctest.BMC {
			b := bmctest.Recorded(t, "nvidia-openbmc")
			b.DeadSlots, b.Resources["/redfish/v1/Systems"]["Members"] = []string{"USB1"}, []object{bmctest.Link("/redfish/v1/Systems/System_0")}
			return b
		},
		"Lenovo without Cd": func(t *testing.T) *bmctest.BMC {
			b := bmctest.Recorded(t, "lenovo-xcc")
			b.CDTarget, bmctest.At(b.System(), "Boot")["BootSourceOverrideTarget@Redfish.AllowableValues"] = "UefiTarget", []any{"UefiTarget"}
			return b
		},
		"Supermicro X11": func(*testing.T) *bmctest.BMC {
			b, folder := plain(bmctest.Quirks{}), filepath.Dir(bmctest.SlotPath)
			b.System()["Manufacturer"] = "Supermicro"
			delete(b.Resources[bmctest.SlotPath], "Actions")
			b.Resources[folder]["Oem"] = object{"Supermicro": object{"VirtualMediaConfig": bmctest.Link(folder + "/CfgCD")}}
			b.Resources[folder+"/CfgCD"] = object{"Actions": object{
				"#IsoConfig.Mount": object{"target": folder + "/CfgCD/Actions/IsoConfig.Mount"}, "#IsoConfig.UnMount": object{"target": folder + "/CfgCD/Actions/IsoConfig.UnMount"},
			}}
			return b
		},
		"unquoted ETags": func(*testing.T) *bmctest.BMC { return plain(bmctest.Quirks{IfMatch: "unquoted"}) },
		"no ETags":       func(*testing.T) *bmctest.BMC { return plain(bmctest.Quirks{IfMatch: "absent"}) },
		"slow tasks":     func(*testing.T) *bmctest.BMC { return plain(bmctest.Quirks{TaskPolls: 3}) },
	} {
		t.Run(name, func(t *testing.T) {
			b := build(t)
			bootsTwice(t, b, serve(t, b))
		})
	}
}

func drop(w http.ResponseWriter) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		conn.Close()
	}
}

func isLogin(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/Sessions")
}

// Each fault strikes at each request of a boot in turn, on a running host with stale media.
func TestFaultsAtEveryRequest(t *testing.T) {
	type fault func(b *bmctest.BMC, interrupt func(), w http.ResponseWriter, r *http.Request, next http.HandlerFunc)
	for name, strike := range map[string]fault{
		"401": func(b *bmctest.BMC, _ func(), w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
			b.ExpireSessions()
			next(w, r)
		},
		"412": func(_ *bmctest.BMC, _ func(), w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
			if r.Method == http.MethodPatch {
				bmctest.Refuse(w, http.StatusPreconditionFailed, "Base.1.0.PreconditionFailed")
			} else {
				next(w, r)
			}
		},
		"503": func(_ *bmctest.BMC, _ func(), w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
			w.Header().Set("Retry-After", "1")
			bmctest.Refuse(w, http.StatusServiceUnavailable, "Base.1.0.ServiceTemporarilyUnavailable")
		},
		"request lost": func(_ *bmctest.BMC, _ func(), w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) { drop(w) },
		"reply lost": func(_ *bmctest.BMC, _ func(), w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
			if !isLogin(r) { // no client can end a session whose address it never learnt
				next(httptest.NewRecorder(), r)
			}
			drop(w)
		},
		"interrupt": func(_ *bmctest.BMC, interrupt func(), w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
			interrupt()
			next(w, r)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for at := int32(1); ; at++ {
				b := plain(bmctest.Quirks{})
				b.System()["PowerState"], b.Resources[bmctest.SlotPath]["Inserted"], b.Resources[bmctest.SlotPath]["Image"] = "On", true, "http://192.0.2.9/old.iso"
				ctx, interrupt := context.WithCancel(t.Context())
				var count atomic.Int32
				b.Intercept = func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
					if count.Add(1) == at {
						strike(b, interrupt, w, r, next)
					} else {
						next(w, r)
					}
				}
				err := boot(ctx, serve(t, b))
				if ctx.Err() == nil {
					require.NoError(t, err, "request %d", at)
					require.Equal(t, []string{image}, b.State().Boots, "request %d", at)
				}
				if interrupt(); err != nil && !strings.HasPrefix(err.Error(), "power on") {
					require.NotContains(t, b.State().Images, image, "request %d", at)
				}
				require.Zero(t, b.State().Sessions, "request %d", at)
				if count.Load() < at {
					require.Greater(t, at, int32(15))
					return
				}
			}
		})
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	refusing := func(b *bmctest.BMC, part string, status int, body []byte) *bmctest.BMC {
		b.Intercept = func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
			if r.Method == http.MethodGet || !strings.Contains(r.URL.Path, part) {
				next(w, r)
				return
			}
			w.WriteHeader(status)
			_, _ = w.Write(body)
		}
		return b
	}
	message := func(text string) []byte { return fmt.Appendf(nil, `{"error": {"message": %q}}`, text) }
	for want, b := range map[string]*bmctest.BMC{
		"set the boot override: the BMC accepted the override, but does not show it": plain(bmctest.Quirks{DropsOverride: true}),
		"slot CD1: HTTP 400: Base.1.5.GeneralError A general error":              refusing(plain(bmctest.Quirks{}), "Insert", 400, recordedError(t, "extended-info-is-object")),
		"LC068 Unable to perform the import":                                     refusing(dell(t, "13G", "2.8"), "Import", 400, recordedError(t, "idrac-pending-job")),
		"close its other sessions":                                               refusing(plain(bmctest.Quirks{}), "Sessions", 503, message("RAC0218")),
		"needs a licence":                                                        refusing(plain(bmctest.Quirks{}), "Insert", 403, message("OemLicenseNotPassed")),
		"log in: HTTP 401: <masked> is wrong; check the BMC's username":          refusing(plain(bmctest.Quirks{}), "Sessions", 401, message(bmctest.Password+" is wrong")),
	} {
		assert.ErrorContains(t, boot(t.Context(), serve(t, b)), want)
		assert.Empty(t, b.State().Boots)
		assert.Empty(t, b.State().Images)
	}
}

func TestARefusedPasswordIsTriedOnce(t *testing.T) {
	for _, quirks := range []bmctest.Quirks{{}, {NoSessions: true}} {
		b, refusals := plain(quirks), 0
		b.Intercept = func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
			if _, _, isBasic := r.BasicAuth(); isBasic || isLogin(r) && !quirks.NoSessions {
				refusals++
			}
			next(w, r)
		}
		e := serve(t, b)
		e.Password = "wrong"
		require.ErrorContains(t, boot(t.Context(), e), "check the BMC's username and password")
		assert.Equal(t, 1, refusals)
	}
}

func TestTheLoginStaysWithTheBMC(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Error("another server got", r.URL) }))
	defer other.Close()
	b := plain(bmctest.Quirks{})
	bmctest.At(b.System(), "Links")["ManagedBy"] = []object{bmctest.Link(other.URL + bmctest.ManagerPath)}
	e := serve(t, b)
	require.NoError(t, boot(t.Context(), e))
	b.Change(func() {
		b.Intercept = func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
			if r.URL.Path == bmctest.SystemPath {
				http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
			} else {
				next(w, r)
			}
		}
	})
	require.ErrorContains(t, boot(t.Context(), e), "redirects")
}

func TestTrust(t *testing.T) {
	ca, dir := testca.New(), t.TempDir()
	server := httptest.NewUnstartedServer(plain(bmctest.Quirks{}))
	server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{ca.Server("127.0.0.1")}}, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "ca.pem"), []byte(ca.PEM()), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "password"), []byte("\ufeff"+bmctest.Password+"\r\n"), 0o600))
	try := func(access config.BMCAccess) error {
		access.Username, access.PasswordFile = bmctest.Username, "password"
		e, err := redfish.NewEndpoint(config.BMCHost{Address: server.Listener.Addr().String(), BMCAccess: access}, dir, nil)
		require.NoError(t, err)
		return boot(t.Context(), e)
	}
	sum := fmt.Sprintf("%x", sha256.Sum256(server.Certificate().Raw))
	require.ErrorContains(t, try(config.BMCAccess{}), "`fingerprint: "+sum)
	require.ErrorContains(t, try(config.BMCAccess{Fingerprint: strings.Repeat("AB:", 32)}), "another fingerprint")
	require.NoError(t, try(config.BMCAccess{Fingerprint: "sha256:" + sum}))
	require.NoError(t, try(config.BMCAccess{CAFile: "ca.pem"}))
	require.NoError(t, try(config.BMCAccess{DisableCertificateVerification: new(true)}))
}

func TestSushyDrivesTheStandIn(t *testing.T) {
	if exec.Command("/usr/bin/python3", "-c", "import sushy").Run() != nil {
		testenv.Missing(t, "python3-sushy")
	}
	b := plain(bmctest.Quirks{})
	output, err := exec.Command("/usr/bin/python3", "-c", `
import sys, sushy
url, user, password, image = sys.argv[1:]
root = sushy.Sushy(url + "/redfish/v1", auth=sushy.auth.SessionAuth(user, password))
system = root.get_system()
slot = system.managers[0].virtual_media.get_members()[0]
slot.insert_media(image)
system.set_system_boot_options(target=sushy.BootSource.CD, enabled=sushy.BootSourceOverrideEnabled.ONCE)
system.reset_system(sushy.ResetType.ON)
system.refresh()
print(system.power_state, system.ethernet_interfaces.get_members()[0].mac_address)
slot.eject_media()
root._auth.close()
`, serve(t, b).Address.Origin, bmctest.Username, bmctest.Password, image).CombinedOutput()
	require.NoError(t, err, string(output))
	assert.Contains(t, string(output), "ON "+mac)
	assert.Equal(t, []string{image}, b.State().Boots)
	assert.Empty(t, b.State().Images)
}
