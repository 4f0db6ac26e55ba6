package redfish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/config"
)

// ErrWrongServer is wrapped by the error for a BMC that belongs to another server.
var ErrWrongServer = errors.New("MAC mismatch: this BMC belongs to another server")

// wrongSerialError is ErrWrongServer by other evidence than MACs.
type wrongSerialError struct{ want, has string }

func (e wrongSerialError) Is(target error) bool { return target == ErrWrongServer }

func (e wrongSerialError) Error() string {
	return fmt.Sprintf("serial number mismatch: this BMC belongs to another server, %s, and not %q", e.has, e.want)
}

// unlistedMACsError is the kind of ErrWrongServer that a BMC with an incomplete list gives for its own server.
type unlistedMACsError struct{ error }

func (e unlistedMACsError) Unwrap() error { return e.error }

// Proof is the evidence that a system is a host's. It is zero if the BMC cannot show that.
type Proof struct {
	// MAC is one of the host's that the system alone has.
	MAC string
	// BySerial is set if the system has the serial number that the endpoint expects.
	BySerial bool
}

// Verify checks the host's MACs, and its serial number if the endpoint has one.
// A matching serial number outweighs a MAC mismatch, unless the MACs are those of another system of this BMC.
func (c *Client) Verify(ctx context.Context, macs []string) (Proof, error) {
	want := strings.TrimSpace(c.endpoint.Serial)
	isWanted := func(serial string) bool { return want != "" && strings.EqualFold(serial, want) }
	bySerial := isWanted(c.Facts().Serial) || isWanted(c.serviceTag())
	if want != "" && !bySerial {
		return Proof{}, hint.Wrap(wrongSerialError{want, c.describe()}, "correct the BMC's address or serialNumber in "+config.BMCFile)
	}
	mac, err := c.Identify(ctx, macs)
	if bySerial && errors.As(err, &unlistedMACsError{}) {
		err = nil
	}
	if err != nil {
		return Proof{}, err
	}
	return Proof{MAC: mac, BySerial: bySerial}, nil
}

// serviceTag returns the number on a Dell's label. Other vendors have the model's part number in SKU.
func (c *Client) serviceTag() string {
	if !c.IsIDRAC() {
		return ""
	}
	return strings.TrimSpace(c.system.SKU)
}

func (c *Client) describe() string {
	text := fmt.Sprintf("%s with serial number %s", c.Facts().Model, c.Facts().Serial)
	if tag := c.serviceTag(); tag != "" {
		text += " and service tag " + tag
	}
	return text
}

// Identify returns one of a host's MACs that the system alone has, or "" if the BMC cannot show whose it is.
func (c *Client) Identify(ctx context.Context, macs []string) (string, error) {
	firstOwn := func(found portsFound) int {
		own := macsOf(found.own())
		return slices.IndexFunc(macs, func(mac string) bool { return slices.Contains(own, mac) })
	}
	found, err := c.readPorts(ctx, func(found portsFound) bool { return firstOwn(found) >= 0 })
	if err != nil {
		return "", err
	}
	if i := firstOwn(found); i >= 0 {
		return macs[i], nil
	}
	own, listed := macsOf(found.own()), macsOf(found.listed)
	for _, mac := range macs {
		other := found.others[mac]
		if other != "" && !slices.Contains(listed, mac) {
			return "", hint.Errorf("%w: %s is a MAC of its system %s, not of %s", ErrWrongServer, mac, other, c.system.Path).
				WithHint("correct the BMC's address or the host's MACs")
		}
	}
	if len(own) == 0 {
		return "", nil
	}
	mismatch := fmt.Errorf("%w, %s, which has %s and not %s",
		ErrWrongServer, c.describe(), strings.Join(own, " "), strings.Join(macs, " or "))
	return "", hint.Wrap(unlistedMACsError{mismatch}, "correct the BMC's address or the host's MACs. "+
		"If the BMC only leaves out a NIC, put the serial number from the server's label in "+config.BMCFile+" as serialNumber")
}
