package bmc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrWrongServer is wrapped by the error for a BMC that belongs to another server.
var ErrWrongServer = errors.New("MAC mismatch: this BMC belongs to another server")

// Identify returns the first of a host's MACs that the system has, or "" if the BMC lists none at all.
func (c *Client) Identify(ctx context.Context, macs []string) (string, error) {
	ports, err := c.Ports(ctx)
	if err != nil || len(ports) == 0 {
		return "", err
	}
	var listed []string
	for _, port := range ports {
		listed = append(listed, port.MACs...)
	}
	for _, mac := range macs {
		if slices.Contains(listed, mac) {
			return mac, nil
		}
	}
	facts := c.Facts()
	return "", fmt.Errorf("%w, %s with serial number %s, which has %s and not %s; correct the BMC's address or the host's MACs",
		ErrWrongServer, facts.Model, facts.Serial, strings.Join(listed, " "), strings.Join(macs, " or "))
}
