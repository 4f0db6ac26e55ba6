package sheet

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/bmcaddr"
	"github.com/bareboot/bareboot/internal/testutil/fuzztest"
)

func FuzzRead(f *testing.F) {
	f.Add(plainSheet)
	f.Add("Title\ncluster;domain;apiVIP;ingressVIP;rendezvousIP;ntp;hostname;role;bmc;username;passwordEnv;mac;disk;ip;ipv6;prefix;gateway;dns 1;vlan;bond;mtu\n" +
		"core;example.com;192.0.2.5;192.0.2.6;192.0.2.20;ntp.invalid;a;master;fd00::9;root;$PW;5254.0000.0001;sda;192.0.2.20;fd00::20/64;255.255.255.0;192.0.2.1;192.0.2.2;100;lacp;9000\n" +
		"edge;;;;;;b;;;;;\"52:54:00:00:00:02, 52:54:00:00:00:03\";serial: S1;dhcp;;;;;none;;\n")
	workbook, err := os.ReadFile(xlsxwriter)
	require.NoError(f, err)
	f.Add(string(workbook))
	path := filepath.Join(f.TempDir(), "hosts.csv")
	f.Fuzz(func(t *testing.T, text string) {
		fuzztest.LimitAllocation(t, 256)
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		// An edit of the header may make the password a title.
		isInACell := strings.HasPrefix(text, plainSheet[:strings.Index(plainSheet, "\n")+1])
		s, err := ReadInventory(path, "", func(string, ...any) {})
		if err != nil {
			require.False(t, isInACell && strings.Contains(err.Error(), "s3cret"), err)
			return
		}
		require.NotEmpty(t, s.Clusters)
		seen := map[string]bool{}
		for _, cluster := range s.Clusters {
			for _, host := range cluster.Hosts {
				require.Regexp(t, validHostname(), host.Hostname)
				require.True(t, host.BMC != "" || len(host.MACs) > 0, "nothing leads to the server")
				keys := append([]string{cluster.Name + " " + host.Hostname}, host.MACs...)
				if host.BMC != "" {
					address, err := bmcaddr.Parse(host.BMC)
					require.NoError(t, err)
					keys = append(keys, address.String())
				}
				for _, key := range keys {
					require.False(t, seen[key], "two hosts have %s", key)
					seen[key] = true
				}
				for _, text := range host.MACs {
					mac, _ := net.ParseMAC(text)
					require.Equal(t, mac.String(), text)
				}
			}
			s.Complete(cluster, Defaults{})
		}
	})
}
