package keyfiles_test

import (
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/render/keyfiles"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/pkg/nmstate"
)

func host(name, network string, nics ...site.NIC) site.Host {
	return site.Host{Name: name, NICs: nics, NetworkConfig: []byte(network), Network: nmstate.Parse([]byte(network))}
}

func TestEachStaticHostGetsItsMACTableAndRankedKeyfiles(t *testing.T) {
	first := host("a", `{"interfaces": [{"name": "a", "type": "ethernet"}]}`,
		site.NIC{Name: "spare", MAC: "52:54:00:00:00:02"}, site.NIC{Name: "a", MAC: "52:54:00:00:00:01"})
	second := host("b", `{"interfaces": [{"name": "b", "type": "ethernet"}]}`, site.NIC{Name: "b", MAC: "52:54:00:00:00:03"})
	dhcp := site.Host{NICs: []site.NIC{{Name: "c", MAC: "52:54:00:00:00:04"}}}

	files, err := keyfiles.Render(t.Context(), []site.Host{second, dhcp, first})
	require.NoError(t, err)
	assert.Equal(t, []string{"host0/a.nmconnection", "host0/mac_interface.ini", "host1/b.nmconnection", "host1/mac_interface.ini"},
		slices.Sorted(maps.Keys(files)))
	assert.Equal(t, "52:54:00:00:00:01=a\n52:54:00:00:00:02=spare\n", string(files["host0/mac_interface.ini"]))
	keyfile := string(files["host1/b.nmconnection"])
	assert.Contains(t, keyfile, "[connection]\nautoconnect=true\nautoconnect-priority=1\n")
	assert.Equal(t, 1, strings.Count(keyfile, "autoconnect="))

	reordered, err := keyfiles.Render(t.Context(), []site.Host{first, second})
	require.NoError(t, err)
	assert.Equal(t, files, reordered)
}

func TestNMStatectlRendersWhatWeCannot(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the fake nmstatectl is a shell script")
	}
	hosts := []site.Host{host("ovs-host", `{"interfaces": [{"name": "br0", "type": "ovs-bridge"}]}`, site.NIC{Name: "a", MAC: "52:54:00:00:00:01"})}
	render := func(script string) (map[string][]byte, error) {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "nmstatectl"), []byte("#!/bin/sh\n"+script), 0o700))
		t.Setenv("PATH", dir)
		return keyfiles.Render(t.Context(), hosts)
	}

	files, err := render(`[ "$*" = "gc -" ] && printf %s 'NetworkManager: [[../br0.nmconnection, "[connection]\nautoconnect=false\nid=br0\n"]]'`)
	require.NoError(t, err)
	assert.Equal(t, "[connection]\nautoconnect=true\nautoconnect-priority=1\nid=br0\n", string(files["host0/br0.nmconnection"]))

	_, err = render("echo 'psk: secret' >&2; exit 1")
	require.ErrorContains(t, err, "ovs-host: nmstatectl refuses it")
	assert.NotContains(t, err.Error(), "secret")

	_, err = render("echo 'NetworkManager: []'")
	assert.ErrorContains(t, err, "no profile")
}
