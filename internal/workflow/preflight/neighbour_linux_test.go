package preflight

import (
	"bufio"
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestPresenceInTheNeighbourTable(t *testing.T) {
	// Each entry has a 6-byte attribute, which is padded, before its address.
	entry := func(address string, state uint16) syscall.NetlinkMessage {
		ip := netip.MustParseAddr(address).AsSlice()
		var data []byte
		for _, part := range []any{
			unix.NdMsg{State: state},
			unix.RtAttr{Len: 4 + 6, Type: unix.NDA_LLADDR}, [8]byte{},
			unix.RtAttr{Len: uint16(4 + len(ip)), Type: unix.NDA_DST}, ip,
		} {
			var err error
			data, err = binary.Append(data, binary.NativeEndian, part)
			require.NoError(t, err)
		}
		return syscall.NetlinkMessage{Header: syscall.NlMsghdr{Type: unix.RTM_NEWNEIGH}, Data: data}
	}
	truncated := entry(mute, unix.NUD_REACHABLE)
	truncated.Data = truncated.Data[:len(truncated.Data)-1]
	type table = []syscall.NetlinkMessage
	for _, test := range []struct {
		name  string
		table table
		want  presence
	}{
		{"reachable", table{entry(dead, unix.NUD_FAILED), entry(mute, unix.NUD_REACHABLE)}, present},
		{"failed", table{entry(mute, unix.NUD_FAILED), entry("2001:db8::1", unix.NUD_REACHABLE)}, absent},
		{"being probed", table{entry(mute, unix.NUD_INCOMPLETE)}, pending},
		{"reachable on another interface", table{entry(mute, unix.NUD_FAILED), entry(mute, unix.NUD_REACHABLE)}, present},
		{"stale on another interface", table{entry(mute, unix.NUD_FAILED), entry(mute, unix.NUD_STALE)}, unknown},
		{"damaged entries", table{truncated, {}}, unknown},
	} {
		assert.Equal(t, test.want, presenceIn(test.table, netip.MustParseAddr(mute)), test.name)
	}
}

const insideVariable = "BAREBOOT_TEST_IN_NAMESPACE"

// rerunInNamespace runs the test again, in a network namespace with no way out.
func rerunInNamespace(t *testing.T) {
	var output strings.Builder
	command := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	command.Env = append(os.Environ(), insideVariable+"=1")
	command.Stdout = &output
	command.Stderr = &output
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := command.Start(); err != nil {
		t.Skipf("no network namespace is allowed: %v", err)
	}
	require.NoError(t, command.Wait(), &output)
	if strings.Contains(output.String(), "--- SKIP") {
		t.Skip(output.String())
	}
}

// wireSite joins this namespace to a second one, which holds the addresses that answer ARP.
func wireSite(t *testing.T) {
	far := exec.Command("sh", "-ec", `
ip link add name far type veth peer name near netns $PPID
ip address add `+closed+`/24 dev far
ip address add `+mute+`/24 dev far
ip address add 2001:db8::2/64 dev far nodad
ip rule add from `+mute+` ipproto icmp blackhole
ip link set far up
echo ready
read end`)
	far.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	input, _ := far.StdinPipe()
	ready, _ := far.StdoutPipe()
	if err := far.Start(); err != nil {
		t.Skipf("no second namespace is allowed: %v", err)
	}
	t.Cleanup(func() {
		input.Close()
		_ = far.Wait()
	})
	if !bufio.NewScanner(ready).Scan() {
		t.Skip("ip cannot make a veth pair with IPv6 here")
	}
	output, err := exec.Command("sh", "-ec", `
ip link set lo up
ip address add `+self+`/24 dev near
ip address add 2001:db8::1/64 dev near nodad
ip link set near up
ip ntable change name arp_cache dev near delay_probe 500 || true
ip neighbour add `+alsoDead+` lladdr 02:00:00:00:00:05 dev near nud stale
ip link add name unplugged type veth peer name loose
ip address add 203.0.113.2/24 dev unplugged
ip link set unplugged up`).CombinedOutput()
	require.NoError(t, err, string(output))
	require.Eventually(t, func() bool {
		near, err := net.InterfaceByName("near")
		unplugged, _ := net.InterfaceByName("unplugged")
		return err == nil && near.Flags&net.FlagRunning != 0 && unplugged.Flags&net.FlagRunning == 0
	}, 10*time.Second, 20*time.Millisecond)
}

func TestAbsentServersOnARealLink(t *testing.T) {
	if os.Getenv(insideVariable) == "" {
		rerunInNamespace(t)
		return
	}
	wireSite(t)
	gateways := want{
		mute: passed, self: passed, dead: failed, alsoDead: failed, remote: notChecked, "192.0.2.1": notChecked,
		"2001:db8::2": passed, "2001:db8::4": failed, "fe80::1": notChecked,
	}
	resolvers := want{closed: failed, working: failed, "2001:db8::5": failed, "127.0.0.1": notChecked}
	var hosts []hostConfig
	for address := range gateways {
		hosts = append(hosts, hostConfig{gateways: address})
	}
	for address := range resolvers {
		hosts = append(hosts, hostConfig{dns: `"` + address + `"`})
	}
	found, checks := outcomes(t, localNetwork{}, hosts...)
	assert.Subset(t, found, gateways, checks)
	assert.Subset(t, found, resolvers, checks)
	_, err := localNetwork{}.lookUp(t.Context(), self, "example.com")
	assert.ErrorIs(t, err, errPortClosed)
	assert.Equal(t, link{}, localNetwork{}.linkTo(netip.MustParseAddr(remote)), "a link without a carrier")
}
