package redfish_test

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"maps"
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
		found, err = c.Eject(t.Context(), images...)
		if found {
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

func plain(quirks bmctest.Quirks) *bmctest.BMC {
	b := bmctest.Plain("S1", mac)
	b.Quirks = quirks
	return b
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
	t.Parallel()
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
				b.System()["PowerState"] = "On"
				maps.Copy(b.Resources[bmctest.SlotPath], object{"Inserted": true, "Image": "http://192.0.2.9/old.iso"})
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
				interrupt()
				if err != nil && !strings.HasPrefix(err.Error(), "power on") {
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

func TestARefusedPasswordIsTriedOnce(t *testing.T) {
	for _, quirks := range []bmctest.Quirks{{}, {NoSessions: true}} {
		b := plain(quirks)
		refusals := 0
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

func TestCredentialsStayWithTheBMC(t *testing.T) {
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
	ca := testca.New()
	dir := t.TempDir()
	server := httptest.NewUnstartedServer(plain(bmctest.Quirks{}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Server("127.0.0.1")}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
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
	require.ErrorIs(t, try(config.BMCAccess{}), redfish.ErrUntrusted)
	require.ErrorContains(t, try(config.BMCAccess{}), "`fingerprint: "+sum)
	require.ErrorContains(t, try(config.BMCAccess{Fingerprint: strings.Repeat("AB:", 32)}), "another fingerprint, "+sum+"; check that the address")
	require.NoError(t, try(config.BMCAccess{Fingerprint: "sha256:" + sum}))
	require.NoError(t, try(config.BMCAccess{CAFile: "ca.pem"}))
	require.NoError(t, try(config.BMCAccess{DisableCertificateVerification: new(true)}))
}

func TestSushyDrivesTheFakeBMC(t *testing.T) {
	t.Parallel()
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
