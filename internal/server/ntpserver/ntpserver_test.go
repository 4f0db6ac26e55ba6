package ntpserver

import (
	"encoding/binary"
	"fmt"
	"net"
	"os/exec"
	"testing"
	"time"

	"github.com/beevik/ntp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

func start(t *testing.T) *net.UDPAddr {
	packets, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { packets.Close() })
	go func() { _ = Serve(packets) }()
	return packets.LocalAddr().(*net.UDPAddr)
}

func TestAClientGetsThisMachinesTime(t *testing.T) {
	server := start(t)
	for _, version := range []int{3, 4} {
		before := time.Now()
		answer, err := ntp.QueryWithOptions(server.String(), ntp.QueryOptions{Version: version})
		require.NoError(t, err)
		assert.NoError(t, answer.Validate())
		assert.Equal(t, version, answer.Version)
		assert.WithinRange(t, answer.Time, before.Add(-time.Microsecond), time.Now())
	}
}

func TestChronySynchronizesToIt(t *testing.T) {
	source := fmt.Sprintf("server 127.0.0.1 port %d iburst minpoll -4 maxpoll -4", start(t).Port)
	// -Q only prints the offset, and leaves the clock alone.
	output, err := exec.Command(testenv.Program(t, "chronyd"), "-Q", "-t", "60", source).CombinedOutput()
	require.NoError(t, err, string(output))
	assert.Regexp(t, `System clock wrong by -?0\.\d+ seconds`, string(output))
}

func TestOnlyAClientsRequestIsAnswered(t *testing.T) {
	for first, want := range map[byte]bool{0x23: true, 0x0b: true, 0x24: false, 0x16: false, 0x17: false, 0x03: false, 0x2b: false} {
		assert.Equal(t, want, isRequest(append([]byte{first}, make([]byte, 47)...)), "%#x", first)
	}
	assert.False(t, isRequest([]byte{0x23}))
	assert.False(t, isRequest(nil))
}

func TestTheSecondsWrapIn2036(t *testing.T) {
	stamp := appendTime(nil, time.Date(2036, time.February, 7, 6, 28, 17, 5e8, time.UTC))
	assert.Equal(t, uint64(1<<32|1<<31), binary.BigEndian.Uint64(stamp))
}
