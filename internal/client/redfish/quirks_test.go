package redfish_test

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/pkg/config"
)

type interceptor = func(http.ResponseWriter, *http.Request, http.HandlerFunc)

func madeBy(vendor string, quirks bmctest.Quirks) *bmctest.BMC {
	b := plain(quirks)
	b.System()["Manufacturer"] = vendor
	return b
}

func idrac10(quirks bmctest.Quirks) *bmctest.BMC {
	quirks.CDTarget = "Import"
	b := madeBy("Dell Inc.", quirks)
	b.Resources[bmctest.SlotPath]["Id"] = "1"
	maps.Copy(b.Resources[bmctest.ManagerPath], object{"Model": "17G Monolithic", "FirmwareVersion": "1.20.10.50", "Actions": object{"Oem": object{
		"#OemManager.ImportSystemConfiguration": object{"target": bmctest.ManagerPath + "/Actions/Oem/EID_674_Manager.ImportSystemConfiguration"},
	}}})
	return b
}

func with(b *bmctest.BMC, intercept interceptor) *bmctest.BMC {
	b.Intercept = intercept
	return b
}

// failsOnce refuses the first write to a path with that ending. With isApplied, it has taken effect all the same.
func failsOnce(ending string, status int, id string, isApplied bool) interceptor {
	hasFailed := false
	return func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if hasFailed || r.Method == http.MethodGet || !strings.HasSuffix(r.URL.Path, ending) {
			next(w, r)
			return
		}
		hasFailed = true
		if isApplied {
			next(httptest.NewRecorder(), r)
		}
		bmctest.Refuse(w, status, id)
	}
}

// rewriting changes the replies to reads.
func rewriting(change func(path string, reply *httptest.ResponseRecorder, body object)) interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if r.Method != http.MethodGet {
			next(w, r)
			return
		}
		reply := httptest.NewRecorder()
		body := object{}
		next(reply, r)
		_ = json.Unmarshal(reply.Body.Bytes(), &body)
		change(r.URL.Path, reply, body)
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_ = json.NewEncoder(w).Encode(body)
	}
}

// insertNeeds refuses an insert without the parameter, in the given words.
func insertNeeds(parameter, reply string) interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if strings.HasSuffix(r.URL.Path, "InsertMedia") && !bytes.Contains(body, []byte(parameter)) {
			http.Error(w, reply, http.StatusBadRequest)
			return
		}
		next(w, r)
	}
}

func offering(b *bmctest.BMC, protocols ...string) *bmctest.BMC {
	bmctest.At(b.Resources[bmctest.SlotPath], "Actions", "#VirtualMedia.InsertMedia")["TransferProtocolType@Redfish.AllowableValues"] = protocols
	return b
}

func withFirstSlot(b *bmctest.BMC, id string, actions object) *bmctest.BMC {
	at := path.Dir(bmctest.SlotPath) + "/" + id
	b.Resources[at] = object{"Id": id, "MediaTypes": []any{"CD"}, "Inserted": false, "Actions": actions}
	b.Resources[path.Dir(at)]["Members"] = []object{bmctest.Link(at), bmctest.Link(bmctest.SlotPath)}
	return b
}

// Each case is a behaviour that Ironic or sushy had to learn. The name ends with that of the release note.
func TestQuirksThatOtherClientsMet(t *testing.T) {
	t.Parallel()
	none := bmctest.Quirks{}
	for name, build := range map[string]func() *bmctest.BMC{
		"redfish-power-on-conflict-retry": func() *bmctest.BMC { return idrac10(bmctest.Quirks{PowerOnConflicts: 4}) },
		"fix-dell-bmc-404-race-condition": func() *bmctest.BMC { return idrac10(bmctest.Quirks{LateTaskPolls: 3}) },
		"idrac10-vmedia-slot1": func() *bmctest.BMC {
			return withFirstSlot(idrac10(none), "0", object{"#VirtualMedia.InsertMedia": object{"target": "/fails/Actions/.InsertMedia"}})
		},
		"array of targets, bug-2111528": func() *bmctest.BMC {
			return with(idrac10(none), func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
				body, _ := io.ReadAll(r.Body)
				r.Body = io.NopCloser(bytes.NewReader(body))
				assert.NotContains(t, string(body), `"Target":"`)
				next(w, r)
			})
		},
		"tasks that are new, or completed and still 202, fix-idrac-tasks-fwupd": func() *bmctest.BMC {
			return with(idrac10(bmctest.Quirks{TaskPolls: 2}), rewriting(func(_ string, reply *httptest.ResponseRecorder, body object) {
				switch body["TaskState"] {
				case "Running":
					reply.Code = http.StatusOK
					body["TaskState"] = "New"
				case "Completed":
					reply.Code = http.StatusAccepted
				}
			}))
		},
		"catch-redfish-409": func() *bmctest.BMC {
			return with(plain(none), failsOnce(".Reset", http.StatusConflict, "Base.1.18.ActionParameterValueConflict", true))
		},
		"400 for a power state that is reached, catch-redfish-409": func() *bmctest.BMC {
			return with(plain(none), failsOnce(".Reset", http.StatusBadRequest, "Base.1.0.GeneralError", true))
		},
		"redfish-post-boot-retry": func() *bmctest.BMC {
			return with(plain(none), failsOnce(bmctest.SystemPath, http.StatusBadRequest, "iLO.2.14.UnableToModifyDuringSystemPOST", false))
		},
		"fix-redfish-vmedia-insert-retry": func() *bmctest.BMC {
			b := with(plain(none), failsOnce("InsertMedia", http.StatusInternalServerError, "Base.1.0.InternalError", false))
			maps.Copy(b.Resources[bmctest.SlotPath], object{"Inserted": true, "Image": "http://192.0.2.9/old.iso"})
			return b
		},
		"fix-redfish-vmedia-stale-insert-skip": func() *bmctest.BMC {
			staleReads := 0
			return with(plain(none), rewriting(func(at string, _ *httptest.ResponseRecorder, body object) {
				if at == bmctest.SlotPath && body["Inserted"] == true {
					staleReads = 2
				} else if at == bmctest.SlotPath && staleReads > 0 {
					staleReads--
					body["Inserted"], body["Image"] = true, image
				}
			}))
		},
		"nothing to eject, bug-2114737": func() *bmctest.BMC {
			b := plain(none)
			b.Resources[bmctest.SlotPath]["Image"] = "http://192.0.2.9/gone.iso"
			return b
		},
		"cisco-c845a-vmedia-fix": func() *bmctest.BMC { return withFirstSlot(plain(none), "0", object{}) },
		"405 from a slot, cisco-c845a-vmedia-fix": func() *bmctest.BMC {
			b := withFirstSlot(plain(none), "0", object{"#VirtualMedia.InsertMedia": object{"target": "/console"}})
			return with(b, failsOnce("/console", http.StatusMethodNotAllowed, "Base.1.0.ActionNotSupported", false))
		},
		"insertmedia-credentials-detection, vmedia-blank-auth": func() *bmctest.BMC {
			return with(plain(none), insertNeeds("Password", "The action needs the parameter UserName"))
		},
		"redfish-explicit-vmedia-transfer-protocol": func() *bmctest.BMC {
			return with(offering(plain(none), "NFS", "HTTP"), insertNeeds(`"TransferProtocolType":"HTTP"`, "no"))
		},
		"fix-redfish-boot-device-full-request, redfish-full-boot-payload-asrockrack": func() *bmctest.BMC {
			return madeBy("ASRockRack", bmctest.Quirks{NeedsMode: true})
		},
		"config-redfish-compatible-bmc": func() *bmctest.BMC { return madeBy("Lenovo", bmctest.Quirks{NeedsMode: true}) },
		"fix-detect-vendor-serviceroot-vendor": func() *bmctest.BMC {
			b := madeBy("Dell Inc.", bmctest.Quirks{NeedsMode: true})
			b.Resources["/redfish/v1"]["Vendor"] = "AMI"
			return b
		},
		"supermicro-vmedia-dev-workaround": func() *bmctest.BMC {
			b := madeBy("Supermicro", none)
			b.System()["Model"] = "ARS-111GL-NHR"
			bmctest.At(b.System(), "Boot")["BootSourceOverrideTarget@Redfish.AllowableValues"] = []any{"Cd", "UsbCd"}
			return b
		},
		"Supermicro's boot mode and image name": func() *bmctest.BMC {
			return madeBy("Supermicro", bmctest.Quirks{FallsToLegacy: true, KeepsImageName: true})
		},
		"idrac10-settings-resource": func() *bmctest.BMC {
			b, at := plain(none), bmctest.SystemPath+"/Settings"
			b.Resources[at] = object{"Boot": b.System()["Boot"]}
			b.System()["Boot"], b.System()["@Redfish.Settings"] = object{}, object{"SettingsObject": bmctest.Link(at)}
			return b
		},
		"ignore-empty-string-etags": func() *bmctest.BMC {
			return with(plain(bmctest.Quirks{IfMatch: "absent"}), rewriting(func(_ string, reply *httptest.ResponseRecorder, _ object) {
				reply.Header().Set("ETag", `""`)
			}))
		},
		"retry-on-missing-managedby": func() *bmctest.BMC {
			b := plain(none)
			b.System()["Links"] = object{"Managers": []object{bmctest.Link(bmctest.ManagerPath)}}
			return b
		},
		"no compression": func() *bmctest.BMC {
			return with(plain(none), func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
				assert.NotContains(t, r.Header.Get("Accept-Encoding"), "gzip")
				next(w, r)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := build()
			e := serve(t, b)
			bootsTwice(t, b, e)
			assert.False(t, eject(t, e, image))
		})
	}
}

func TestQuirksThatStopABoot(t *testing.T) {
	t.Parallel()
	noDrives := madeBy("AMI", bmctest.Quirks{})
	noDrives.Resources[path.Dir(bmctest.SlotPath)]["Members"] = []object{}
	hasPatched := false
	staysLegacy := with(madeBy("Supermicro", bmctest.Quirks{FallsToLegacy: true}), rewriting(func(_ string, _ *httptest.ResponseRecorder, body object) {
		boot := bmctest.At(body, "Boot")
		hasPatched = hasPatched || boot["BootSourceOverrideMode"] == "Legacy"
		if hasPatched && boot != nil {
			boot["BootSourceOverrideMode"] = "Legacy"
		}
	}))
	failsLate := with(idrac10(bmctest.Quirks{LateTaskPolls: 2}), rewriting(func(_ string, _ *httptest.ResponseRecorder, body object) {
		if body["TaskState"] == "Completed" {
			body["TaskStatus"] = "Critical"
		}
	}))
	for want, b := range map[string]*bmctest.BMC{
		"AMIVirtualMedia.EnableRMedia":    noDrives,
		"changed the boot mode from UEFI": staysLegacy,
		"its task failed":                 failsLate,
		"does not show its task":          idrac10(bmctest.Quirks{LateTaskPolls: 1 << 20}),
		"accepts only NFS, CIFS":          with(offering(plain(bmctest.Quirks{}), "NFS", "CIFS"), insertNeeds("nfs:", "no")),
	} {
		assert.ErrorContains(t, boot(t.Context(), serve(t, b)), want)
		assert.Empty(t, b.State().Boots)
	}
}

func verify(t *testing.T, b *bmctest.BMC, serial string, macs ...string) (proof redfish.Proof, err error) {
	e := serve(t, b)
	e.Address.System = bmctest.SystemPath
	e.Serial = serial
	err = redfish.With(t.Context(), e, func(c *redfish.Client) (err error) {
		proof, err = c.Verify(t.Context(), macs)
		return err
	})
	return proof, err
}

func TestAllOfASystemsMACListsCount(t *testing.T) {
	const function, port, networkPort, ofSwitch = "52:54:00:00:01:01", "52:54:00:00:01:02", "52:54:00:00:01:03", "52:54:00:00:01:04"
	b := plain(bmctest.Quirks{})
	chassis := b.AddChassis("1", function, bmctest.SystemPath)
	b.AddAdapter(chassis, "Ports", object{"Ethernet": object{"AssociatedMACAddresses": []string{port}, "LLDPReceive": object{"ChassisId": ofSwitch}}})
	b.AddAdapter(chassis, "NetworkPorts", object{"AssociatedNetworkAddresses": []string{mac, networkPort}, "LinkStatus": "Up"})
	for _, each := range []string{mac, function, port, networkPort} {
		proof, err := verify(t, b, "", each)
		require.NoError(t, err)
		assert.Equal(t, each, proof.MAC)
	}
	_, err := verify(t, b, "", ofSwitch)
	assert.ErrorIs(t, err, redfish.ErrWrongServer)
	require.NoError(t, redfish.With(t.Context(), serve(t, b), func(c *redfish.Client) error {
		ports, err := c.Ports(t.Context())
		assert.Equal(t, []redfish.Port{
			{ID: "NIC1", MACs: []string{mac, networkPort}, HasLink: true}, {ID: "1", MACs: []string{function}}, {ID: "Ports/1", MACs: []string{port}},
		}, ports)
		return err
	}))

	// The same adapters, as the system's own, in a chassis that is shared.
	other := b.AddSystem("2")
	bmctest.At(chassis, "Links")["ComputerSystems"] = nil
	b.System()["NetworkInterfaces"] = chassis["NetworkAdapters"]
	proof, _ := verify(t, b, "", port)
	assert.Equal(t, port, proof.MAC)
	b.Resources[other]["NetworkInterfaces"] = chassis["NetworkAdapters"]
	proof, _ = verify(t, b, "", port)
	assert.Empty(t, proof.MAC)
}

func TestASerialNumberSettlesAMismatch(t *testing.T) {
	const unlisted, ofNeighbour = "52:54:00:00:09:00", "52:54:00:00:02:00"
	b := plain(bmctest.Quirks{})
	b.System()["SKU"] = "TAG1234"
	b.AddSystem("2", ofNeighbour)
	_, err := verify(t, b, "", unlisted)
	assert.ErrorContains(t, err, "as serialNumber")
	proof, err := verify(t, b, " s1", unlisted)
	require.NoError(t, err)
	assert.Equal(t, redfish.Proof{BySerial: true}, proof)
	for serial, hosts := range map[string]string{"S2": mac, "TAG1234": unlisted, "S1": ofNeighbour} {
		proof, err = verify(t, b, serial, hosts)
		assert.ErrorIs(t, err, redfish.ErrWrongServer, serial)
		assert.Zero(t, proof)
	}
	b.System()["Manufacturer"] = "Dell Inc."
	proof, _ = verify(t, b, "TAG1234", unlisted)
	assert.True(t, proof.BySerial)
}

func TestOldTLSIsAnOptIn(t *testing.T) {
	t.Parallel()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	require.NoError(t, err)
	for _, old := range []*tls.Config{
		{MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS10},
		{CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_256_CBC_SHA}},
		{CipherSuites: []uint16{tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256}},
	} {
		old.MaxVersion = cmp.Or(old.MaxVersion, tls.VersionTLS12)
		old.Certificates = []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}
		server := httptest.NewUnstartedServer(plain(bmctest.Quirks{}))
		server.TLS = old
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.StartTLS()
		t.Cleanup(server.Close)
		try := func(isLegacy bool) error {
			access := config.BMCAccess{Username: bmctest.Username, Password: bmctest.Password, DisableCertificateVerification: new(true), LegacyTLS: &isLegacy}
			e, err := redfish.NewEndpoint(config.BMCHost{Address: server.URL, BMCAccess: access}, "", nil)
			require.NoError(t, err)
			return boot(t.Context(), e)
		}
		assert.ErrorContains(t, try(false), "legacyTLS: true")
		assert.NoError(t, try(true))
	}
}

func TestAPasswordInTheWrongPlaceIsNotEchoed(t *testing.T) {
	const password = "CALVIN42"
	for _, entry := range []config.BMCHost{
		{Address: "bmc", BMCAccess: config.BMCAccess{PasswordEnv: password}},
		{Address: "bmc", BMCAccess: config.BMCAccess{PasswordFile: password}},
		{Address: fmt.Sprintf("https://root:12/%s@bmc", password), BMCAccess: config.BMCAccess{Username: "root", Password: "x"}},
	} {
		_, err := redfish.NewEndpoint(entry, t.TempDir(), func(string) string { return "" })
		require.Error(t, err)
		assert.NotContains(t, err.Error(), password)
	}
}
