package rollout

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/util/httplog"
)

const (
	apiPort = 6443
	// probeTimeout is longer than the three seconds in which ARP gives up.
	probeTimeout = 4 * time.Second
	// maxProbes stays below the usual limit on open files.
	maxProbes = 512
)

// The ports of the API, the machine config server, the kubelet and the assisted service.
var clusterPorts = []uint16{apiPort, 22623, 10250, assisted.Port}

// Probe says where to look for a running cluster.
type Probe struct {
	// Addresses are those of hosts, and VIPs that a cluster holds itself. There, an accepted connection counts as an answer.
	Addresses []netip.Addr
	// Balancers are the user's load balancers, which accept connections with no cluster behind them.
	Balancers []netip.Addr
	// Cluster is "<name>.<base domain>", whose API is also tried by name.
	Cluster string
	// Signer is the PEM of the CA that signs the API's certificate in this directory's cluster, if it has one.
	Signer string
	// Logger, if set, gets a Debug record for each request.
	Logger *slog.Logger
}

// Answers returns every response, in a fixed order.
func (p Probe) Answers(ctx context.Context) []Answer {
	var mutex sync.Mutex
	found := map[string]Answer{}
	var order []string
	var group errgroup.Group
	group.SetLimit(maxProbes)
	start := func(host string, port uint16, requiresTLS bool) {
		endpoint := net.JoinHostPort(host, strconv.Itoa(int(port)))
		order = append(order, endpoint)
		group.Go(func() error {
			if owner, ok := p.try(ctx, endpoint, port, requiresTLS); ok {
				address, _ := netip.ParseAddr(host)
				mutex.Lock()
				defer mutex.Unlock()
				found[endpoint] = Answer{Endpoint: endpoint, Address: address, Owner: owner}
			}
			return nil
		})
	}
	if p.Cluster != "" {
		start("api."+p.Cluster, apiPort, true)
	}
	for _, address := range p.Balancers {
		start(address.String(), apiPort, true)
	}
	for _, address := range slices.Compact(slices.SortedFunc(slices.Values(p.Addresses), netip.Addr.Compare)) {
		for _, port := range clusterPorts {
			start(address.String(), port, false)
		}
	}
	_ = group.Wait()
	var answers []Answer
	for _, endpoint := range order {
		if answer, ok := found[endpoint]; ok {
			answers = append(answers, answer)
		}
	}
	return answers
}

func (p Probe) try(ctx context.Context, endpoint string, port uint16, requiresTLS bool) (Owner, bool) {
	if !requiresTLS {
		conn, err := (&net.Dialer{Timeout: probeTimeout}).DialContext(ctx, "tcp", endpoint)
		if err != nil {
			return Unknown, false
		}
		conn.Close()
	}
	if port != apiPort {
		return Unknown, true
	}
	owner, hasCertificate := p.identifyAPI(ctx, endpoint)
	return owner, hasCertificate || !requiresTLS
}

// identifyAPI tells whose API answers by its certificate. It sends no credentials.
func (p Probe) identifyAPI(ctx context.Context, endpoint string) (Owner, bool) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var chain []*x509.Certificate
	trace := &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		if conn, ok := got.Conn.(*tls.Conn); ok {
			chain = conn.ConnectionState().PeerCertificates
		}
	}}
	request, err := http.NewRequestWithContext(httptrace.WithClientTrace(ctx, trace), http.MethodGet, "https://"+endpoint+"/readyz", nil)
	if err != nil {
		return Unknown, false
	}
	// The internal name keeps the installer's certificate when an administrator replaces the API's.
	transport := &http.Transport{
		DisableKeepAlives: true,
		TLSClientConfig:   &tls.Config{ServerName: "api-int." + p.Cluster, InsecureSkipVerify: true},
	}
	if _, err := netip.ParseAddrPort(endpoint); err != nil {
		transport.Proxy = http.ProxyFromEnvironment // as the kubeconfig's client does
	}
	if response, err := httplog.Transport(transport, func() *slog.Logger { return p.Logger }).RoundTrip(request); err == nil {
		response.Body.Close()
	}
	if len(chain) == 0 {
		return Unknown, false
	}
	return p.OwnerOf(chain[0]), true
}

// OwnerOf tells whose API has a certificate.
func (p Probe) OwnerOf(certificate *x509.Certificate) Owner {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(p.Signer)) {
		return Foreign
	}
	// Only the signature matters: an expired certificate is still this cluster's.
	if _, err := certificate.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: certificate.NotAfter.Add(-time.Second)}); err != nil {
		return Foreign
	}
	return Own
}
