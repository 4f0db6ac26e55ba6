package ntpserver

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

// onePacket is a connection that closes after it.
type onePacket struct {
	net.PacketConn
	request []byte
	wasRead bool
	replies [][]byte
}

func (c *onePacket) ReadFrom(p []byte) (int, net.Addr, error) {
	if c.wasRead {
		return 0, nil, net.ErrClosed
	}
	c.wasRead = true
	return copy(p, c.request), nil, nil
}

func (c *onePacket) WriteTo(p []byte, _ net.Addr) (int, error) {
	c.replies = append(c.replies, p)
	return len(p), nil
}

func FuzzServe(f *testing.F) {
	f.Add([]byte("\x23" + "0123456789012345678901234567890123456789abcdefg"))
	f.Add([]byte("\x17\x00\x03\x2a"))
	f.Fuzz(func(t *testing.T, request []byte) {
		connection := &onePacket{request: request}
		require.NoError(t, Serve(connection))
		for _, reply := range connection.replies {
			require.LessOrEqual(t, len(reply)*len(connection.replies), len(request), "the server amplifies")
			require.Equal(t, request[40:48], reply[24:32], "the client's time")
			require.False(t, isRequest(reply), "two servers would answer each other forever")
		}
	})
}
