package preflight

import (
	"bufio"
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
)

const insideVariable = "BAREBOOT_TEST_IN_NAMESPACE"

// rerunInNamespace runs the test again, in a network namespace with no way out.
func rerunInNamespace(t *testing.T) {
	var output strings.Builder
	command := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	command.Env, command.Stdout, command.Stderr = append(os.Environ(), insideVariable+"=1"), &output, &output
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
	output, _ := far.StdoutPipe()
	if err := far.Start(); err != nil {
		t.Skipf("no second namespace is allowed: %v", err)
	}
	t.Cleanup(func() {
		input.Close()
		_ = far.Wait()
	})
	if !bufio.NewScanner(output).Scan() {
		t.Skip("ip cannot make a veth pair with IPv6 here")
	}
	said, err := exec.Command("sh", "-ec", `
ip link set lo up
ip address add `+self+`/24 dev near
ip address add 2001:db8::1/64 dev near nodad
ip link set near up
ip neighbour add `+alsoDead+` lladdr 02:00:00:00:00:05 dev near nud stale
ip link add name unplugged type veth peer name loose
ip address add 203.0.113.2/24 dev unplugged
ip link set unplugged up`).CombinedOutput()
	require.NoError(t, err, string(said))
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
	found, checks := outcomes(t, ownNetwork{}, hosts...)
	assert.Subset(t, found, gateways, checks)
	assert.Subset(t, found, resolvers, checks)
	_, err := ownNetwork{}.lookUp(t.Context(), self, "example.com")
	assert.ErrorIs(t, err, errClosed)
	assert.Equal(t, link{}, ownNetwork{}.linkTo(netip.MustParseAddr(remote)), "a link without a carrier")
}
