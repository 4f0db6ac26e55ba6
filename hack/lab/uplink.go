//go:build linux

package lab

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// ProxyURL is the proxy through which the guests pull a real release. It exists only with Options.Release.
const ProxyURL = "http://" + Gateway + ":3128"

const uplinkVariable = "BAREBOOT_LAB_UPLINK"

// OpenUplink serves an HTTPS proxy on a socket file in dir, which crosses the
// lab's namespaces. Call it before Isolate.
func OpenUplink(dir string) error {
	path := filepath.Join(dir, "uplink")
	listener, err := net.Listen("unix", path)
	if err != nil {
		return err
	}
	serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect {
			http.Error(w, "the lab's proxy supports only HTTPS", http.StatusMethodNotAllowed)
			return
		}
		upstream, err := net.DialTimeout("tcp", r.Host, 30*time.Second)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		relay(client, upstream)
	}))
	return os.Setenv(uplinkVariable, path)
}

func startProxy() error {
	listener, err := net.Listen("tcp", Gateway+":3128")
	if err != nil {
		return err
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			upstream, err := net.Dial("unix", os.Getenv(uplinkVariable))
			if err != nil {
				client.Close()
				continue
			}
			go relay(client, upstream)
		}
	}()
	return nil
}

func relay(a, b net.Conn) {
	go func() {
		_, _ = io.Copy(a, b)
		a.Close()
	}()
	_, _ = io.Copy(b, a)
	b.Close()
}
