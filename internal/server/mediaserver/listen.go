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
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/option"
)

// listen keeps the last address where it can, since BMCs hold URLs with it.
func (p *Pool) listen(o Options, rollout assetdir.Rollout) (*port, error) {
	advice := fmt.Sprintf("use %s with an address of this machine that the BMCs reach, as in 192.0.2.1:8080", option.Listen)
	host, number := splitListen(o.Listen)
	isAnyPort := number == "" || number == "0"
	isSpared := p.Spared[rollout.Serving.Listen] && !isBeingRead(rollout)
	if last, err := netip.ParseAddrPort(rollout.Serving.Listen); err == nil && isAnyPort && !isSpared {
		again := host
		if o.Listen == "" {
			again = last.Addr().String()
		}
		opened, err := p.open(again, fmt.Sprint(last.Port()))
		if err == nil {
			return opened, nil
		}
		if isBeingRead(rollout) {
			return nil, hint.Errorf("hosts still read the image at %s, and it cannot be served there: %w", last, err).
				WithHint("free that address, or eject them first")
		}
		o.Logger.Warn(fmt.Sprintf("The URL changes: %v", err))
	}
	if o.Listen == "" {
		local, ok := localAddress(o.BMC, o.Host)
		if !ok {
			return nil, hint.New("this machine has no route to the BMCs or the hosts", advice)
		}
		host = local.String()
	}
	if others, err := netip.ParseAddrPort(p.last.Listen); err == nil && isAnyPort && !p.Spared[p.last.Listen] {
		if o.Listen == "" && others.Addr().IsUnspecified() {
			host = others.Addr().String()
		}
		if opened, err := p.open(host, fmt.Sprint(others.Port())); err == nil {
			return opened, nil
		}
	}
	opened, err := p.open(host, number)
	return opened, hint.Wrap(err, advice)
}

// splitListen accepts host:port, or either one alone.
func splitListen(address string) (host, port string) {
	if _, err := strconv.ParseUint(address, 10, 16); err == nil {
		return "", address
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return strings.Trim(address, "[]"), ""
	}
	return host, port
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
	if !address.IsUnspecified() {
		return netip.AddrPortFrom(address, bound.Port())
	}
	if local, ok := localAddress(peers...); ok {
		return netip.AddrPortFrom(local, bound.Port())
	}
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), bound.Port())
}

func parseNetworks(list []string) (networks []netip.Prefix, err error) {
	for _, text := range list {
		network, err := netip.ParsePrefix(text)
		if address, addressErr := netip.ParseAddr(text); addressErr == nil {
			network = netip.PrefixFrom(address, address.BitLen())
		} else if err != nil {
			return nil, hint.Errorf("%s: invalid IP address or network %q", option.Allow, text).WithHint("write it as in 192.0.2.0/24")
		}
		networks = append(networks, network)
	}
	return networks, nil
}

// tlsConfig keeps a self-signed certificate for as long as it matches the address, since a BMC may have been told to trust it.
func tlsConfig(o Options, selfSigned *identity.KeyPair, address netip.Addr) (*tls.Config, error) {
	if o.CertFile+o.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
		if err != nil {
			return nil, hint.Errorf("cannot use the certificate: %w", err).
				WithHint("use %s and %s, both in PEM", option.CertFile, option.KeyFile)
		}
		return &tls.Config{Certificates: []tls.Certificate{pair}}, nil
	}
	pair, err := selfSigned.TLS()
	if err != nil || pair.Leaf.VerifyHostname(address.String()) != nil {
		*selfSigned, err = identity.NewServerCertificate(address)
		if err != nil {
			return nil, err
		}
		pair, err = selfSigned.TLS()
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}}, err
}
