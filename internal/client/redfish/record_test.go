package redfish_test

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/format/bmcrecord"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
)

var vendors = []string{"dell-idrac9", "hpe-ilo5", "hpe-ilo6", "lenovo-xcc", "supermicro", "nvidia-openbmc"}

func systemOf(b *bmctest.BMC) string { return b.System()["@odata.id"].(string) }

func record(t *testing.T, b *bmctest.BMC) (bmcrecord.Recording, []error) {
	e := serve(t, b)
	e.Address.System = systemOf(b)
	return redfish.Record(t.Context(), e)
}

// watch returns a function that takes the requests so far.
func watch(b *bmctest.BMC) func() []string {
	var mutex sync.Mutex
	var requests []string
	with(b, func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		mutex.Lock()
		requests = append(requests, r.Method+" "+r.URL.Path)
		mutex.Unlock()
		next(w, r)
	})
	return func() (taken []string) {
		mutex.Lock()
		defer mutex.Unlock()
		taken, requests = requests, nil
		return taken
	}
}

// withEverything adds what the imitated vendors lack.
func withEverything(b *bmctest.BMC) *bmctest.BMC {
	const processors, info, attributes = "/redfish/v1/Processors", "/redfish/v1/ResetInfo", bmctest.ManagerPath + "/Attributes/1"
	delete(b.System(), "ProcessorSummary")
	b.System()["Processors"] = bmctest.Link(processors)
	b.Resources[processors] = object{"Members": []any{bmctest.Link(processors + "/1"), bmctest.Link(processors + "/2")}}
	b.Resources[processors+"/1"] = object{"TotalThreads": 8, "InstructionSet": "x86-64"}
	b.Resources[processors+"/2"] = object{"TotalThreads": 8, "InstructionSet": "x86-64"}
	reset := bmctest.At(b.System(), "Actions", "#ComputerSystem.Reset")
	delete(reset, "ResetType@Redfish.AllowableValues")
	reset["@Redfish.ActionInfo"] = info
	b.Resources[info] = object{"Parameters": []any{object{"Name": "ResetType", "AllowableValues": []any{"On", "ForceOff"}}}}
	b.Resources[bmctest.ManagerPath]["Links"] = object{"Oem": object{"Dell": object{"DellAttributes": []any{bmctest.Link(attributes)}}}}
	b.Resources[attributes] = object{"Attributes": object{"ServerBoot.1.FirstBootDevice": "Normal"}}
	return b
}

func TestARecordingHasEveryReadAndChangesNothing(t *testing.T) {
	t.Parallel()
	check := func(t *testing.T, b *bmctest.BMC) {
		take := watch(b)
		recording, problems := record(t, b)
		require.Empty(t, problems)
		assert.Empty(t, b.State().Changes)
		sent := take()
		writes := slices.DeleteFunc(slices.Clone(sent), func(request string) bool { return strings.HasPrefix(request, "GET ") })
		assert.Regexp(t, `^POST \S+/Sessions/?,DELETE \S+/Sessions/\w+$`, strings.Join(writes, ","))
		assert.Len(t, recording.Replies, len(slices.Compact(slices.Sorted(slices.Values(sent)))))

		require.Empty(t, summarize(t, b, systemOf(b)).Errors)
		e := serve(t, b)
		e.Address.System = systemOf(b)
		require.NoError(t, redfish.With(t.Context(), e, func(c *redfish.Client) error {
			_, _ = c.Verify(t.Context(), []string{mac})
			_, _ = c.HasBooted(t.Context(), image)
			return nil
		}))
		require.True(t, eject(t, e))
		for _, request := range take() {
			if strings.HasPrefix(request, "GET ") && !strings.Contains(request, "/Tasks/") {
				assert.Contains(t, sent, request)
			}
		}
	}
	for _, vendor := range vendors {
		t.Run(vendor+", imitated", func(t *testing.T) { check(t, withEverything(like(t, vendor))) })
		t.Run(vendor+", recorded", func(t *testing.T) { check(t, bmctest.Recorded(t, vendor)) })
	}
	t.Run("iDRAC 10", func(t *testing.T) {
		check(t, withFirmware(withEverything(like(t, "dell-idrac9")), "17G Monolithic", "1.20.10.50"))
	})
}

// identifyingKeys were found by reading the vendors' replies, and owe nothing to the product's lists.
var identifyingKeys = strings.Fields(`SerialNumber PCASerialNumber SKU AssetTag ServiceTag ChassisServiceTag ExpressServiceCode NodeID
	PartNumber PPID UUID ServiceEntryPointUUID PlatformGUID smbiosGUID DurableName NVMeId MACAddress PermanentMACAddress ManagerMACAddress
	Address Gateway HostName ServerName FQDN CertCommonName URLString LicenseKey UserName`)

var notAlphanumeric = regexp.MustCompile(`[^a-z0-9\n]+`)

// bare makes all spellings of a value one.
func bare(text string) string { return notAlphanumeric.ReplaceAllString(strings.ToLower(text), "") }

// stringsIn returns the strings under the keys, or with none given all.
func stringsIn(value any, key string, keys []string) (found []string) {
	switch value := value.(type) {
	case object:
		for key, child := range value {
			found = append(found, stringsIn(child, key, keys)...)
		}
	case []any:
		for _, child := range value {
			found = append(found, stringsIn(child, key, keys)...)
		}
	case string:
		if keys == nil || slices.Contains(keys, key) {
			return []string{value}
		}
	}
	return found
}

// numbered replaces each identifier of a summary by its length and its place among them, which equal facts share.
func numbered(s summary) string {
	var seen []string
	number := func(values ...*string) {
		for _, value := range values {
			if !slices.Contains(seen, *value) {
				seen = append(seen, *value)
			}
			*value = fmt.Sprintf("#%d of length %d", slices.Index(seen, *value), len(*value))
		}
	}
	all := func(values []string) {
		for i := range values {
			number(&values[i])
		}
	}
	number(&s.Facts.Serial, &s.Facts.UUID)
	for _, port := range s.Ports {
		all(port.MACs)
	}
	for i := range s.Storage.Disks {
		disk := &s.Storage.Disks[i]
		number(&disk.Serial, &disk.WWN)
		all(disk.IDs)
		all(disk.Members)
		if disk.IsVolume {
			disk.Description, _, _ = strings.Cut(disk.Description, " volume ") // its owner names it
		}
	}
	text, _ := json.MarshalIndent(s, "", " ")
	return string(text)
}

func TestARecordingHidesTheServerAndReplaysItsFacts(t *testing.T) {
	t.Parallel()
	check := func(t *testing.T, b *bmctest.BMC) {
		b.Quirks = bmctest.Quirks{} // a replay does not know them
		recording, problems := record(t, b)
		require.Empty(t, problems)
		file, hidden := recording.String(), 0
		var shown []string
		for _, reply := range recording.Replies {
			shown = append(append(shown, reply.Path), stringsIn(reply.Body, "", nil)...)
		}
		bareFile := bare(file)
		for _, resource := range b.Resources {
			for _, value := range stringsIn(resource, "", identifyingKeys) {
				// A Dell's part number has a serial number in it. Another's may be the model.
				if strings.Trim(bare(value), "0") == "" || strings.HasSuffix(fmt.Sprint(resource["Model"]), "_"+value) {
					continue
				}
				hidden++
				assert.False(t, slices.Contains(shown, value), "%q is shown", value)
				assert.False(t, len(bare(value)) > 6 && strings.Contains(bareFile, bare(value)), "%q is in the file", value)
			}
		}
		require.NotZero(t, hidden)
		t.Logf("%d replies, %d bytes, %d identifying values", len(recording.Replies), len(file), hidden)
		assert.Equal(t, numbered(summarize(t, b, systemOf(b))), numbered(replay(t, file)))
	}
	for _, vendor := range vendors {
		t.Run(vendor+", imitated", func(t *testing.T) { check(t, withEverything(bmctest.Like(t, vendor, "CZ2D1A0B3C", mac))) })
		t.Run(vendor+", recorded", func(t *testing.T) { check(t, bmctest.Recorded(t, vendor)) })
	}
}

func TestASerialNumberInThePathsIsReplacedThroughout(t *testing.T) {
	const serial = "WZP23170ABC"
	b := bmctest.Plain(serial, mac)
	tree, _ := json.Marshal(b.Resources)
	b.Resources = nil
	require.NoError(t, json.Unmarshal([]byte(strings.ReplaceAll(string(tree), "/Systems/1", "/Systems/"+serial)), &b.Resources))
	recording, _ := record(t, b)
	assert.NotContains(t, recording.String(), serial)
	got := replay(t, recording.String())
	assert.Empty(t, got.Errors)
	assert.Len(t, got.Storage.Disks, 2)
	assert.Equal(t, "/redfish/v1/Systems/"+got.Facts.Serial, got.Facts.Path)
}

func TestARecordingHasNoCredentialsThatABMCEchoes(t *testing.T) {
	for _, hasSessions := range []bool{true, false} {
		var secrets sync.Map
		b := with(plain(bmctest.Quirks{NoSessions: !hasSessions}), func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
			credentials := r.Header.Get("X-Auth-Token") + strings.TrimPrefix(r.Header.Get("Authorization"), "Basic ")
			if r.Method == http.MethodDelete {
				secrets.Store(path.Base(r.URL.Path), true)
			}
			if !strings.HasSuffix(r.URL.Path, "/Storage") {
				next(w, r)
				return
			}
			secrets.Store(credentials, true)
			w.Header().Set("Set-Cookie", "session="+credentials)
			w.WriteHeader(http.StatusForbidden)
			_, _ = w.Write(errorBody(fmt.Sprint("User admin with ", bmctest.Password, " and ", credentials, " may not read ", r.Host)))
		})
		recording, problems := record(t, b)
		require.Len(t, problems, 1)
		file := recording.String()
		assert.Contains(t, file, "with <masked> and <masked> may not read 198.18.0.1:")
		for secret := range secrets.Range {
			assert.NotContains(t, file, secret)
		}
		pair := base64.StdEncoding.EncodeToString([]byte(bmctest.Username + ":" + bmctest.Password))
		for _, secret := range []string{bmctest.Username, bmctest.Password, pair, "127.0.0.1"} {
			assert.NotContains(t, file, secret)
		}
	}
}

func TestFailuresAreRecordedAndReplayed(t *testing.T) {
	t.Parallel()
	refuse := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { bmctest.Refuse(w, status, "SMC.1.0.OemLicenseNotPassed") }
	}
	for name, test := range map[string]struct {
		at     string
		answer http.HandlerFunc
		want   string
	}{
		"no licence": {"/VirtualMedia", refuse(http.StatusForbidden), "virtual media needs a licence"},
		"no login":   {"/Sessions", refuse(http.StatusUnauthorized), "log in: HTTP 401"},
		"no system":  {"/Systems/1", refuse(http.StatusInternalServerError), "find the system: HTTP 500"},
		"no service": {"/v1/", http.NotFound, "no Redfish service"},
		"not JSON":   {"/NIC1", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"MACAddress": %q,}`, mac) }, "not valid Redfish JSON"},
		"a redirect": {"/Storage", func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "http://"+r.Host+"/redfish/v1/Systems/1/Storage", http.StatusFound)
		}, "redirects the request"},
	} {
		t.Run(name, func(t *testing.T) {
			b := with(plain(bmctest.Quirks{}), func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
				if strings.HasSuffix(r.URL.Path, test.at) {
					next = test.answer
				}
				next(w, r)
			})
			recording, problems := record(t, b)
			require.Len(t, problems, 1)
			assert.ErrorContains(t, problems[0], test.want)
			assert.Len(t, recording.Problems, 1)
			assert.NotContains(t, recording.String(), mac)
			assert.Equal(t, numbered(summarize(t, b, systemOf(b))), numbered(replay(t, recording.String())))
		})
	}
}

func TestARecordingStopsAtARefusedPassword(t *testing.T) {
	b := plain(bmctest.Quirks{NoSessions: true})
	with(b, func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if strings.HasSuffix(r.URL.Path, "/VirtualMedia") {
			r.Header.Del("Authorization")
		}
		next(w, r)
	})
	recording, _ := record(t, b)
	assert.Equal(t, http.StatusUnauthorized, recording.Replies[len(recording.Replies)-1].Status)
}

// serve fails the test if a session stays open.
func TestARecordingIsBounded(t *testing.T) {
	t.Parallel()
	const ports = bmctest.SystemPath + "/EthernetInterfaces"
	many, large := plain(bmctest.Quirks{}), plain(bmctest.Quirks{})
	many.Resources[ports]["Members"] = slices.Repeat([]any{bmctest.Link(ports + "/NIC1")}, 2000)
	large.Resources[ports]["Description"] = strings.Repeat("x", 9<<20)
	for _, b := range []*bmctest.BMC{many, large} {
		take := watch(b)
		recording, problems := record(t, b)
		require.Len(t, problems, 1)
		assert.ErrorContains(t, problems[0], "reached its limit")
		assert.LessOrEqual(t, len(take()), 1001)
		assert.Less(t, len(recording.String()), 1<<20)
		assert.Contains(t, recording.String(), bmctest.SlotPath, "what was read is kept")
	}
}

func TestARecordingOfAFailedHandshakeLacksTheCertificatesNames(t *testing.T) {
	server := httptest.NewUnstartedServer(plain(bmctest.Quirks{}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	e := redfish.Endpoint{Username: bmctest.Username, Password: bmctest.Password}
	e.Address.Origin = server.URL
	e.TLS = &tls.Config{ServerName: "another", RootCAs: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	recording, problems := redfish.Record(t.Context(), e)
	require.Len(t, problems, 1)
	assert.ErrorContains(t, problems[0], "valid for example.com")
	assert.Regexp(t, "^the BMC is not trusted: .* is valid for other names$", recording.Problems[0])

	e.TLS.ServerName = ""
	recording, _ = redfish.Record(t.Context(), e)
	assert.Contains(t, recording.TLS, "TLS 1.3 TLS_")
	assert.Equal(t, []string{"Content-Type", "ETag"}, slices.Sorted(maps.Keys(recording.Replies[0].Header)))
}
