// Package mediaserver serves boot media to BMCs and hosts over HTTP, without writing them to disk.
package mediaserver

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"net/netip"
	"strings"
	"sync"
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
	// Pool is nil for a server that shares nothing.
	Pool *Pool
}

func (o Options) usesTLS() bool { return o.HTTPS || o.CertFile+o.KeyFile != "" }

// Server serves one set of media.
type Server struct {
	// URL is that of the ISO to boot.
	URL string
	// Others has the URLs of the other ways to boot.
	Others []string

	pool     *Pool
	ownsPool bool
	handler  *handler
	lock     *flock.Flock
	traffic  traffic
	stop     context.CancelFunc
}

// Start serves until Close.
func Start(ctx context.Context, set media.Set, o Options) (*Server, error) {
	s := &Server{lock: o.ServeLock(), pool: o.Pool}
	// Another command may hold the lock for a moment, to test it.
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if locked, _ := s.lock.TryLockContext(brief, 20*time.Millisecond); !locked {
		return nil, ErrServed
	}
	if s.ownsPool = s.pool == nil; s.ownsPool {
		s.pool = NewPool(assetdir.Serving{}, o.Logger)
	}
	logging, stop := context.WithCancel(context.WithoutCancel(ctx))
	logger := o.Logger
	s.stop = stop
	s.handler = &handler{traffic: &s.traffic, onRequest: sync.OnceFunc(func() { go s.traffic.log(logging, logger) })}
	if err := s.offer(ctx, set, o); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// offer adds the media to the pool, and saves where they are served.
func (s *Server) offer(ctx context.Context, set media.Set, o Options) error {
	state, err := o.Read()
	if err != nil {
		return err
	}
	before := *o.Rollout(&state)
	port, err := s.pool.portFor(o, before)
	if err != nil {
		return err
	}
	h := s.handler
	h.sum = set.Sum()
	if h.base, err = s.pool.watch(set.BasePath); err != nil {
		return err
	}
	if h.allowed, err = parseNetworks(o.Allow); err != nil {
		return err
	}
	serving := assetdir.Serving{
		Listen: port.address().String(), Image: h.sum, Directory: o.Name(),
		Token:       cmp.Or(before.Serving.Token, strings.ToLower(rand.Text())),
		Certificate: cmp.Or(port.certificate, before.Serving.Certificate),
	}
	forBMCs, forHosts := o.origin(port.address(), o.BMC, o.Host), o.origin(port.address(), o.Host, o.BMC)
	main, others, err := h.register(set, forHosts, serving.Token, o.Minimal)
	if err != nil {
		return err
	}
	s.URL = forBMCs + main
	if s.URL != before.Serving.URL && isBeingRead(before) {
		return hint.Errorf("hosts still read the image at %s", before.Serving.URL).
			WithHint("use the same %s, %s and %s as then, or eject them first", option.Listen, option.HTTPS, option.Minimal)
	}
	for _, name := range others {
		s.Others = append(s.Others, forHosts+name)
	}
	if err := s.pool.add(h); err != nil {
		return err
	}
	serving.URL = s.URL
	return o.Update(ctx, func(state *assetdir.State) error {
		o.Rollout(state).Serving = serving
		return nil
	})
}

// origin returns the start of a URL for the first of the peers that has a route.
func (o Options) origin(bound netip.AddrPort, peers ...string) string {
	if o.usesTLS() {
		return "https://" + addressFor(bound, peers...).String()
	}
	return "http://" + addressFor(bound, peers...).String()
}

// Close stops serving. Unless the pool is shared, it aborts every transfer.
func (s *Server) Close() {
	s.stop()
	s.pool.remove(s.handler)
	if s.ownsPool {
		s.pool.Close()
	}
	s.lock.Close()
}

// Reads returns what a client has read.
func (s *Server) Reads(client netip.Addr) Reads { return s.traffic.of(client).load() }
