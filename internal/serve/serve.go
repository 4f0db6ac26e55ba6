// Package serve offers boot media over HTTP, straight from their lazy views.
package serve

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/bareboot/bareboot/internal/assetdir"
	"github.com/bareboot/bareboot/internal/media"
)

// Place is the part of an asset directory that one server belongs to.
type Place struct {
	Dir string
	// IsForNodes chooses the media that add nodes.
	IsForNodes bool
}

// Rollout returns the place's part of a state.
func (p Place) Rollout(state *assetdir.State) *assetdir.Rollout {
	if p.IsForNodes {
		return &state.Nodes.Rollout
	}
	return &state.Rollout
}

// Read returns the place's part of the saved state.
func (p Place) Read() (assetdir.Rollout, error) {
	state, err := assetdir.ReadState(p.Dir)
	return *p.Rollout(&state), err
}

// Update changes the place's part of the saved state, even during an interrupt.
func (p Place) Update(ctx context.Context, change func(*assetdir.Rollout)) error {
	return assetdir.Update(context.WithoutCancel(ctx), p.Dir, func(state *assetdir.State) { change(p.Rollout(state)) })
}

// A server holds this lock while it lives, so a killed one is never taken for running.
func (p Place) lock() *flock.Flock {
	name := "serve.lock"
	if p.IsForNodes {
		name = "serve-nodes.lock"
	}
	return flock.New(filepath.Join(p.Dir, assetdir.Folder, name))
}

// IsServed reports whether a server runs for the place.
func (p Place) IsServed() bool {
	lock := p.lock()
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Options says how to serve.
type Options struct {
	Place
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

	http    *http.Server
	lock    *flock.Flock
	traffic traffic
	stop    context.CancelFunc
}

// Start serves until Close.
func Start(ctx context.Context, set media.Set, o Options) (_ *Server, err error) {
	s := &Server{lock: o.lock()}
	// Another command's look at the lock takes only a moment.
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if locked, _ := s.lock.TryLockContext(brief, 20*time.Millisecond); !locked {
		return nil, errors.New("another bareboot serves this directory already; use that one, or stop it")
	}
	defer func() {
		if err != nil {
			s.lock.Close()
		}
	}()
	rollout, err := o.Read()
	if err != nil {
		return nil, err
	}
	listener, err := listen(o, rollout)
	if err != nil {
		return nil, err
	}
	if err := s.prepare(ctx, set, o, rollout, listener.Addr().(*net.TCPAddr).AddrPort()); err != nil {
		listener.Close()
		return nil, err
	}
	if s.http.TLSConfig != nil {
		listener = tls.NewListener(listener, s.http.TLSConfig)
	}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	go s.traffic.log(ctx, o.Logger)
	go func() { _ = s.http.Serve(listener) }()
	return s, nil
}

func (s *Server) prepare(ctx context.Context, set media.Set, o Options, before assetdir.Rollout, bound netip.AddrPort) (err error) {
	serving := before.Serving
	h := &handler{sum: set.Sum(), traffic: &s.traffic}
	if h.allowed, err = parseNetworks(o.Allow); err != nil {
		return err
	}
	s.http = &http.Server{Handler: h, ReadHeaderTimeout: 20 * time.Second, ReadTimeout: time.Minute, IdleTimeout: stallLimit, ErrorLog: log.New(io.Discard, "", 0)}
	forBMCs, forHosts := addressFor(bound, o.BMC, o.Host), addressFor(bound, o.Host, o.BMC)
	scheme := "http"
	if o.HTTPS || o.CertFile+o.KeyFile != "" {
		scheme = "https"
		if s.http.TLSConfig, err = tlsConfig(o, &serving, forBMCs.Addr()); err != nil {
			return err
		}
	}
	if serving.Token == "" {
		serving.Token = strings.ToLower(rand.Text())
	}
	base := func(address netip.AddrPort) string { return fmt.Sprintf("%s://%s", scheme, address) }
	main, others, err := h.offer(set, base(forHosts), serving.Token, o.Minimal)
	if err != nil {
		return err
	}
	if s.URL = base(forBMCs) + main; s.URL != serving.URL && isBeingRead(before) {
		return fmt.Errorf("hosts still read the image at %s; give the same --listen, --tls and --minimal as then, or eject them first", serving.URL)
	}
	for _, name := range others {
		s.Others = append(s.Others, base(forHosts)+name)
	}
	serving.Listen, serving.URL, serving.Image = bound.String(), s.URL, set.Sum()
	return o.Update(ctx, func(rollout *assetdir.Rollout) { rollout.Serving = serving })
}

// Close cuts every transfer.
func (s *Server) Close() {
	s.stop()
	s.http.Close()
	s.lock.Close()
}

// Read returns how many bytes a client has read.
func (s *Server) Read(client netip.Addr) int64 { return s.traffic.of(client).Load() }
