package mediaserver

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/identity"
)

// Pool has the ports and the base ISOs of any number of Servers, which then differ only in their secret paths.
type Pool struct {
	// last gives its port and certificate to a directory that was never served.
	last assetdir.Serving
	// Spared has the addresses that hosts of other directories wait for. Only a directory whose own hosts do gets one.
	Spared map[string]bool
	logger *slog.Logger

	mutex sync.Mutex
	// ports has each port under its address, and under those that it was asked for by.
	ports map[string]*port
	bases []*baseFile
	// handlers has each under the first segments of its paths.
	handlers sync.Map
}

// NewPool returns a pool that listens on nothing yet. It takes where most of its directories were last served, if they were.
func NewPool(last assetdir.Serving, logger *slog.Logger) *Pool {
	return &Pool{last: last, logger: logger, ports: map[string]*port{}}
}

// Close aborts every transfer.
func (p *Pool) Close() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, each := range p.ports {
		if each.http != nil {
			each.http.Close()
		}
		each.listener.Close() // Serve may not have taken it over yet
	}
	for _, base := range p.bases {
		base.file.Close()
	}
}

// port is an address that is listened on.
type port struct {
	listener net.Listener
	// http is nil until the first Server uses the port. certificate is set if that has a self-signed one.
	http        *http.Server
	certificate identity.KeyPair
}

func (p *port) address() netip.AddrPort { return p.listener.Addr().(*net.TCPAddr).AddrPort() }

// open returns the port of an address, and listens on it if the pool does not yet. Without a number, any port of that host does.
func (p *Pool) open(host, number string) (*port, error) {
	if number == "0" {
		number = ""
	}
	address, anyPort := net.JoinHostPort(host, number), net.JoinHostPort(host, "")
	if found := p.ports[address]; found != nil {
		return found, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	opened := &port{listener: listener}
	_, number, _ = net.SplitHostPort(listener.Addr().String())
	p.ports[net.JoinHostPort(host, number)], p.ports[opened.address().String()] = opened, opened
	if p.ports[anyPort] == nil {
		p.ports[anyPort] = opened
	}
	return opened, nil
}

// portFor returns the port for a directory, which answers from then on.
func (p *Pool) portFor(o Options, rollout assetdir.Rollout) (*port, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	chosen, err := p.listen(o, rollout)
	if err != nil || chosen.http != nil {
		return chosen, err
	}
	listener := chosen.listener
	if o.usesTLS() {
		chosen.certificate = rollout.Serving.Certificate
		if chosen.certificate.Certificate == "" {
			chosen.certificate = p.last.Certificate
		}
		config, err := tlsConfig(o, &chosen.certificate, addressFor(chosen.address(), o.BMC, o.Host).Addr())
		if err != nil {
			return nil, err
		}
		listener = tls.NewListener(listener, config)
	}
	server := &http.Server{
		Handler:           p,
		ReadHeaderTimeout: 20 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       stallTimeout,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	chosen.http = server
	go func() { _ = server.Serve(listener) }()
	return chosen, nil
}

// watch returns the one watcher of a base ISO, which reads all of it.
func (p *Pool) watch(path string) (*baseFile, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	for _, base := range p.bases {
		if watched, err := base.file.Stat(); err == nil && os.SameFile(info, watched) {
			return base, nil
		}
	}
	base, err := watchBase(path, p.logger)
	if err == nil {
		p.bases = append(p.bases, base)
	}
	return base, err
}

// add refuses a path that another directory has, since that one's hosts would boot this one's image.
func (p *Pool) add(h *handler) error {
	for _, directory := range h.directories {
		if _, isTaken := p.handlers.LoadOrStore(directory, h); isTaken {
			return errors.New("another directory is served at this one's secret path")
		}
	}
	return nil
}

func (p *Pool) remove(h *handler) {
	for _, directory := range h.directories {
		p.handlers.CompareAndDelete(directory, h)
	}
}

// ServeHTTP passes a request to the Server whose path it has.
func (p *Pool) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	directory, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	if found, ok := p.handlers.Load(directory); ok {
		found.(*handler).ServeHTTP(w, r)
	} else {
		http.NotFound(w, r)
	}
}
