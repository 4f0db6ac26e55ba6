// Package macaddr puts hardware addresses in the one form that the service compares.
package macaddr

import (
	"encoding/hex"
	"net"
	"strings"
)

// Normalize returns a MAC in lower case with colons, whether it was written with
// colons, dashes, dots or no separator. Other text comes back unchanged.
func Normalize(text string) string {
	if isNormal(text) {
		return text
	}
	trimmed := strings.TrimSpace(text)
	if mac, err := net.ParseMAC(trimmed); err == nil {
		return mac.String()
	}
	if mac, err := hex.DecodeString(trimmed); err == nil && len(mac) == 6 {
		return net.HardwareAddr(mac).String()
	}
	return text
}

// isNormal spares the usual case an allocation: matching hosts compares every pair of MACs.
func isNormal(text string) bool {
	if len(text) != len("00:00:00:00:00:00") || text[2] != ':' {
		return false
	}
	for i := range len(text) {
		if c := text[i]; c <= ' ' || 'A' <= c && c <= 'F' {
			return false
		}
	}
	return true
}
