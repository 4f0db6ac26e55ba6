//go:build !linux

package preflight

import "net/netip"

func readNeighbour(netip.Addr) presence { return unknown }
