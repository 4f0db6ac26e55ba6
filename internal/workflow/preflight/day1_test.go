package preflight

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/pkg/config"
)

// The advertisement is that of a real tangd with throw-away keys, and jose gave their thumbprints.
func TestTang(t *testing.T) {
	routes := http.NewServeMux()
	routes.HandleFunc("/adv", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, "testdata/tang-advertisement.json") })
	server := httptest.NewServer(routes)
	defer server.Close()
	const signing, signingBySHA1, exchange = "2OT-KOGrB9SI8ZbIJw5lGgnibYYdjQm0_4gmUKFq9RA", "2eeKszhoWIP-AmMh26YGAN0Gk1o", "jIxn47PiK2S3aUU9KP_VDHes0y-wyBZem1yQw2I4oGA"
	for given, want := range map[config.TangServer]string{
		{URL: server.URL + "/", Thumbprint: signing}:      "passed: ",
		{URL: server.URL, Thumbprint: signingBySHA1}:      "passed: ",
		{URL: server.URL, Thumbprint: exchange}:           "failed: none of its signing keys",
		{URL: server.URL + "/other", Thumbprint: signing}: "failed: it answers with HTTP 404",
		{URL: "http://127.0.0.1:1", Thumbprint: signing}:  "not checked: ",
	} {
		encryption := &config.DiskEncryption{Mode: config.EncryptionTang, Servers: []config.TangServer{given}}
		c := newChecker(site.Spec{Settings: config.Settings{DiskEncryption: encryption}}, fakeNetwork{})
		checks := runProbes(t, c, c.tangProbes()...)
		require.Len(t, checks, 1)
		assertCheck(t, want, checks[0])
	}
}

func TestTheSettingsMayNeedTheTPM(t *testing.T) {
	bmc := bmctest.Plain("SN", hostMAC)
	bmc.System()["TrustedModules"] = []object{}
	spec := encrypting("none", "", hostOn(t, bmc))
	spec.Hosts[0].Role = config.RoleMaster
	spec.Settings.DiskEncryption = &config.DiskEncryption{Mode: config.EncryptionTPM2}
	assertCheck(t, "failed: it has no TPM", checksOf(t, spec, "bmc-tpm")[0])
	spec.Settings.DiskEncryption.Roles = []string{config.RoleWorker}
	assert.Empty(t, checksOf(t, spec, "bmc-tpm"))
}

func TestPartitionsMustFitTheirDisk(t *testing.T) {
	for _, test := range []struct {
		hostRole, hint string
		entry          config.NodeSettings
		partition      config.Partition
		want           string
	}{
		{"master", "SMALL", config.NodeSettings{}, config.Partition{StartMiB: 120000, SizeMiB: 79999}, "passed: "},
		{"master", "SMALL", config.NodeSettings{}, config.Partition{StartMiB: 120000, SizeMiB: 80000}, "failed: the partition p needs a disk of 200001 MiB"},
		{"master", "SMALL", config.NodeSettings{}, config.Partition{StartMiB: 199500}, "failed: "},
		{"master", "LARGE", config.NodeSettings{}, config.Partition{StartMiB: 250000}, "passed: "},
		{"master", "", config.NodeSettings{}, config.Partition{StartMiB: 250000}, "warning: "},
		{"", "SMALL", config.NodeSettings{Role: "worker"}, config.Partition{StartMiB: 250000}, "warning: "},
		{"master", "SMALL", config.NodeSettings{Role: "worker"}, config.Partition{StartMiB: 250000}, ""},
		{"master", "SMALL", config.NodeSettings{Hostname: "other"}, config.Partition{StartMiB: 250000}, ""},
		{"master", "LARGE", config.NodeSettings{}, config.Partition{Device: "/dev/disk/by-id/ata-Model_SMALL", StartMiB: 1, SizeMiB: 250000}, "failed: "},
		{"master", "LARGE", config.NodeSettings{}, config.Partition{Device: "/dev/disk/by-path/pci-1", StartMiB: 1}, "not checked: "},
	} {
		bmc := bmctest.Plain("SN", hostMAC)
		for drive, values := range map[string]object{
			"first": {"SerialNumber": "SMALL", "CapacityBytes": 200000 << 20}, "second": {"SerialNumber": "LARGE", "CapacityBytes": 400000 << 20},
		} {
			maps.Copy(bmc.Resources[controller+"/Drives/"+drive], values)
		}
		host := hostOn(t, bmc)
		host.Role, host.RootDeviceHints.SerialNumber, test.partition.Label = test.hostRole, test.hint, "p"
		test.entry.Partitions = []config.Partition{test.partition}
		checks := checksOf(t, site.Spec{
			Cluster: site.Cluster{HostCounts: ztp.HostCounts{ControlPlane: 3, Workers: 2}},
			Hosts:   []site.Host{host}, Settings: config.Settings{Nodes: []config.NodeSettings{test.entry}},
		}, "bmc-partitions")
		if test.want == "" {
			assert.Empty(t, checks, "%+v", test)
		} else if assert.Len(t, checks, 1, "%+v", test) {
			assertCheck(t, test.want, checks[0])
		}
	}
}
