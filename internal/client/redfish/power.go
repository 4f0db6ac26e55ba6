package redfish

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/util/hint"
)

// The power states that SetPower takes.
const (
	On  = "On"
	Off = "Off"
)

// SetPower turns the system On or Off at once, unless it already is.
func (c *Client) SetPower(ctx context.Context, state string) error {
	isSet := func() (bool, error) {
		err := c.refresh(ctx)
		return c.system.PowerState == state, err
	}
	step := "power " + strings.ToLower(state)
	if done, err := isSet(); done || err != nil {
		return during(step, err)
	}
	var choices []string
	switch state {
	case On:
		choices = []string{"On", "ForceOn"}
	case Off:
		choices = []string{"ForceOff"}
	default:
		return errors.New("invalid power state " + state)
	}
	kind, err := c.resetType(ctx, choices)
	if err != nil {
		return during(step, err)
	}
	// A second reset would spend the one-time override.
	isUnderWay := func() bool { return orFalse(isSet)() || c.system.PowerState == "Powering"+state }
	err = c.write(ctx, request{
		method:          http.MethodPost,
		path:            c.system.Actions.Reset.Target,
		body:            object{"ResetType": kind},
		retriesConflict: true,
		isDone:          isUnderWay,
	})
	if err != nil && (statusOf(err) == 0 || !isUnderWay()) {
		return during(step, err)
	}
	failure := errors.New("the BMC accepted the request, but the power state does not change")
	return during(step, c.await(ctx, retryTimeout, failure, isSet))
}

// resetType returns the first choice that the system allows, or the first if it does not say.
func (c *Client) resetType(ctx context.Context, choices []string) (string, error) {
	reset := c.system.Actions.Reset
	if reset.Target == "" {
		return "", hint.New("the system has no reset action", "check the system's path in the address")
	}
	if len(reset.ResetTypes) == 0 && reset.Info != "" && len(choices) > 1 {
		var info struct {
			Parameters []struct{ AllowableValues []string }
		}
		_ = c.get(ctx, reset.Info, &info) // the usual type is still worth a try
		for _, parameter := range info.Parameters {
			reset.ResetTypes = append(reset.ResetTypes, parameter.AllowableValues...)
		}
	}
	for _, choice := range choices {
		if slices.Contains(reset.ResetTypes, choice) {
			return choice, nil
		}
	}
	return choices[0], nil
}
