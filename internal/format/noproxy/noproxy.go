// Package noproxy reads NO_PROXY lists as the programs on the hosts do.
package noproxy

import (
	"net/netip"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// Covers reports whether a host, with or without a port, bypasses the proxy.
func Covers(list, host string) bool {
	if address, err := netip.ParseAddr(host); err == nil && address.Is6() {
		host = "[" + host + "]"
	}
	config := httpproxy.Config{HTTPSProxy: "http://proxy", NoProxy: list}
	proxy, _ := config.ProxyFunc()(&url.URL{Scheme: "https", Host: host})
	return proxy == nil
}

// With returns the list with an entry added, unless it has that entry or is "*".
func With(list, entry string) string {
	if list == "*" || strings.Contains(","+list+",", ","+entry+",") {
		return list
	}
	return strings.TrimPrefix(list+","+entry, ",")
}
