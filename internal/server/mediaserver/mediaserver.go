// Package mediaserver serves boot media to BMCs and hosts over HTTP, without writing them to disk.
package mediaserver

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/bareboot/bareboot/internal/media"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
)

// ErrServed is the failure to start a second server for a directory.
var ErrServed = hint.New("another bareboot serves this directory already", "use that one, or stop it")

// Options says how to serve.
type Options struct {
	assetdir.Scope
	// Listen is host:port. What it leaves out is as last time, or else chosen.
	Listen string
	// HTTPS uses the certificate in the two files, or without them a self-signed one.
	HTTPS             bool
	CertFile, KeyFile string
	// Allow lists the only addresses and networks that are answered.
	Allow []string
	// Minimal makes the minimal ISO the one at the server's URL.
	Minimal bool
	// BMC and Host are one address of each, to choose ours by the route to them.
	BMC, Host string
	Logger    *slog.Logger
}

// Server serves one set of media.
type Server struct {
	// URL is that of the ISO to boot.
	URL string
	// Others has the URLs of the other ways to boot.
	Others []string

	http     *http.Server
	listener net.Listener
	lock     *flock.Flock
	traffic  traffic
	base     *baseFile
	stop     context.CancelFunc
}

// Start serves until Close.
func Start(ctx context.Context, set media.Set, o Options) (_ *Server, err error) {
	s := &Server{lock: o.ServeLock()}
	// Another command may hold the lock for a moment, to test it.
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if locked, _ := s.lock.TryLockContext(brief, 20*time.Millisecond); !locked {
		return nil, ErrServed
	}
	defer func() {
		if err != nil {
			s.lock.Close()
		}
	}()
	state, err := o.Read()
	if err != nil {
		return nil, err
	}
	rollout := *o.Rollout(&state)
	listener, err := listen(o, rollout)
	if err != nil {
		return nil, err
	}
	s.base, err = watchBase(set.BasePath, o.Logger)
	if err != nil {
		listener.Close()
		return nil, err
	}
	if err := s.prepare(ctx, set, o, rollout, listener.Addr().(*net.TCPAddr).AddrPort()); err != nil {
		listener.Close()
		s.base.file.Close()
		return nil, err
	}
	if s.http.TLSConfig != nil {
		listener = tls.NewListener(listener, s.http.TLSConfig)
	}
	s.listener = listener
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	go s.traffic.log(ctx, o.Logger)
	go func() { _ = s.http.Serve(listener) }()
	return s, nil
}

// prepare builds the HTTP server and the URLs, and saves where the media are served.
func (s *Server) prepare(ctx context.Context, set media.Set, o Options, before assetdir.Rollout, bound netip.AddrPort) error {
	serving := before.Serving
	allowed, err := parseNetworks(o.Allow)
	if err != nil {
		return err
	}
	h := &handler{sum: set.Sum(), allowed: allowed, traffic: &s.traffic, base: s.base}
	s.http = &http.Server{
		Handler:           h,
		ReadHeaderTimeout: 20 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       stallTimeout,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	forBMCs, forHosts := addressFor(bound, o.BMC, o.Host), addressFor(bound, o.Host, o.BMC)
	scheme := "http"
	if o.HTTPS || o.CertFile+o.KeyFile != "" {
		scheme = "https"
		s.http.TLSConfig, err = tlsConfig(o, &serving, forBMCs.Addr())
		if err != nil {
			return err
		}
	}
	if serving.Token == "" {
		serving.Token = strings.ToLower(rand.Text())
	}
	base := func(address netip.AddrPort) string { return fmt.Sprintf("%s://%s", scheme, address) }
	main, others, err := h.register(set, base(forHosts), serving.Token, o.Minimal)
	if err != nil {
		return err
	}
	s.URL = base(forBMCs) + main
	if s.URL != serving.URL && isBeingRead(before) {
		return hint.Errorf("hosts still read the image at %s", serving.URL).
			WithHint("use the same %s, %s and %s as then, or eject them first", option.Listen, option.HTTPS, option.Minimal)
	}
	for _, name := range others {
		s.Others = append(s.Others, base(forHosts)+name)
	}
	serving.Listen = bound.String()
	serving.URL = s.URL
	serving.Image = set.Sum()
	return o.Update(ctx, func(state *assetdir.State) error {
		o.Rollout(state).Serving = serving
		return nil
	})
}

// Close stops the server, and aborts every transfer.
func (s *Server) Close() {
	s.stop()
	s.http.Close()
	s.listener.Close() // Serve may not have taken it over yet
	s.base.file.Close()
	s.lock.Close()
}

// Reads returns what a client has read.
func (s *Server) Reads(client netip.Addr) Reads { return s.traffic.of(client).load() }
