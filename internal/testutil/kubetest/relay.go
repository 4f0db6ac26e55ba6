package kubetest

import (
	"io"
	"net"
	"sync"
	"testing"
)

// Relay stands before an API server on loopback, and can cut it off as a reboot does.
type Relay struct {
	URL string

	mutex  sync.Mutex
	isDown bool
	open   []net.Conn
}

// StartRelay passes connections on to host:port until the test ends.
func StartRelay(tb testing.TB, server string) *Relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	r := &Relay{URL: "https://" + listener.Addr().String()}
	tb.Cleanup(func() {
		listener.Close()
		r.SetDown(true)
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			r.pass(client, server)
		}
	}()
	return r
}

func (r *Relay) pass(client net.Conn, address string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.isDown {
		_, _ = client.Write([]byte("down\n")) // the client library would retry a plain reset for ten seconds
		client.Close()
		return
	}
	server, err := net.Dial("tcp", address)
	if err != nil {
		client.Close()
		return
	}
	r.open = append(r.open, client, server)
	for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
		go func() {
			_, _ = io.Copy(ends[0], ends[1])
			ends[0].Close()
		}()
	}
}

// SetDown begins or ends an outage. Either drops the open connections.
func (r *Relay) SetDown(isDown bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, connection := range r.open {
		connection.Close()
	}
	r.isDown, r.open = isDown, nil
}
