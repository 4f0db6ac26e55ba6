package registry

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"
)

// Serve answers on a listener with TLS, until the context ends.
func (r *Registry) Serve(ctx context.Context, listener net.Listener, certificate tls.Certificate) error {
	server := &http.Server{
		Handler: r, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: log.New(io.Discard, "", 0), // each check of the port would be a failed handshake
		ConnContext: func(ctx context.Context, connection net.Conn) context.Context {
			return context.WithValue(ctx, connectionKey{}, connection.(*tls.Conn).NetConn())
		},
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	// HTTP/1.1 alone: it moves large bodies faster than HTTP/2.
	return server.Serve(tls.NewListener(batchingListener{listener}, &tls.Config{Certificates: []tls.Certificate{certificate}}))
}

type connectionKey struct{}

type batchingListener struct{ net.Listener }

func (l batchingListener) Accept() (net.Conn, error) {
	connection, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &batchingConn{Conn: connection}, nil
}

// batchingConn sends several TLS records at once. The library makes a system call for each 16 KiB, which costs more than encrypting them.
type batchingConn struct {
	net.Conn
	mutex sync.Mutex
	// batch is nil between batches.
	batch []byte
}

func (c *batchingConn) Write(p []byte) (int, error) {
	c.mutex.Lock()
	if c.batch == nil {
		c.mutex.Unlock()
		return c.Conn.Write(p)
	}
	defer c.mutex.Unlock()
	c.batch = append(c.batch, p...)
	return len(p), nil
}

func (c *batchingConn) swap(next []byte) (last []byte) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	last, c.batch = c.batch, next
	return last
}

// batchedWriter sends each write to a reply as one batch, in a buffer that has room for the records' headers.
type batchedWriter struct {
	reply      io.Writer
	connection *batchingConn
	buffer     []byte
}

func (w batchedWriter) Write(p []byte) (int, error) {
	if w.connection == nil {
		return w.reply.Write(p)
	}
	w.connection.swap(w.buffer[:0])
	n, err := w.reply.Write(p)
	if batch := w.connection.swap(nil); err == nil {
		_, err = w.connection.Conn.Write(batch)
	}
	return n, err
}
