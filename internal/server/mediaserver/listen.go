package mediaserver

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/identity"
)

// listen keeps the last address where it can, since BMCs hold URLs with it.
func listen(o Options, rollout assetdir.Rollout) (net.Listener, error) {
	const remedy = "give --listen with an address of this machine that the BMCs reach, as in 192.0.2.1:8080"
	host, port, err := net.SplitHostPort(o.Listen)
	if _, isPort := strconv.ParseUint(o.Listen, 10, 16); isPort == nil {
		host, port = "", o.Listen
	} else if err != nil {
		host = strings.Trim(o.Listen, "[]")
	}
	if last, err := netip.ParseAddrPort(rollout.Serving.Listen); err == nil && (port == "" || port == "0") {
		again := net.JoinHostPort(host, fmt.Sprint(last.Port()))
		if o.Listen == "" {
			again = last.String()
		}
		listener, err := net.Listen("tcp", again)
		if err == nil {
			return listener, nil
		}
		if isBeingRead(rollout) {
			return nil, fmt.Errorf("hosts still read the image at %s, and it cannot be served there: %w; free that address, or eject them first", last, err)
		}
		o.Logger.Warn(fmt.Sprintf("The URL changes: %v", err))
	}
	if o.Listen == "" {
		local, ok := localAddress(o.BMC, o.Host)
		if !ok {
			return nil, fmt.Errorf("this machine has no route to the BMCs or the hosts; %s", remedy)
		}
		host = local.String()
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, remedy)
	}
	return listener, nil
}

func isBeingRead(rollout assetdir.Rollout) bool {
	return rollout.Serving.URL != "" && len(rollout.Holders(rollout.Serving.URL)) > 0
}

// localAddress asks the routing table for our address towards the first peer that has a route. It sends nothing.
func localAddress(peers ...string) (netip.Addr, bool) {
	for _, peer := range peers {
		if conn, err := net.Dial("udp", net.JoinHostPort(peer, "9")); err == nil && peer != "" {
			defer conn.Close()
			return conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap(), true
		}
	}
	return netip.Addr{}, false
}

// addressFor returns the address for a URL: the bound one, unless that is all of them.
func addressFor(bound netip.AddrPort, peers ...string) netip.AddrPort {
	address := bound.Addr().Unmap()
	if address.IsUnspecified() {
		var ok bool
		if address, ok = localAddress(peers...); !ok {
			address = netip.AddrFrom4([4]byte{127, 0, 0, 1})
		}
	}
	return netip.AddrPortFrom(address, bound.Port())
}

func parseNetworks(list []string) (networks []netip.Prefix, err error) {
	for _, text := range list {
		network, err := netip.ParsePrefix(text)
		if address, addressErr := netip.ParseAddr(text); addressErr == nil {
			network = netip.PrefixFrom(address, address.BitLen())
		} else if err != nil {
			return nil, fmt.Errorf("--allow: %q is no address or network; write it as in 192.0.2.0/24", text)
		}
		networks = append(networks, network)
	}
	return networks, nil
}

// tlsConfig keeps a self-signed certificate for as long as it fits, since a BMC may have been told to trust it.
func tlsConfig(o Options, serving *assetdir.Serving, address netip.Addr) (*tls.Config, error) {
	if o.CertFile+o.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("cannot use the certificate: %w; give --tls-cert and --tls-key, both in PEM", err)
		}
		return &tls.Config{Certificates: []tls.Certificate{pair}}, nil
	}
	pair, err := serving.Certificate.TLS()
	if err != nil || pair.Leaf.VerifyHostname(address.String()) != nil {
		if serving.Certificate, err = identity.NewServerCertificate(address); err == nil {
			pair, err = serving.Certificate.TLS()
		}
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}}, err
}
