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
	trimmed := strings.TrimSpace(text)
	if mac, err := net.ParseMAC(trimmed); err == nil {
		return mac.String()
	}
	if mac, err := hex.DecodeString(trimmed); err == nil && len(mac) == 6 {
		return net.HardwareAddr(mac).String()
	}
	return text
}
