package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRendezvousHostRebootsOnlyOnceTheOthersHaveJoined(t *testing.T) {
	first, second, worker := &host{Role: "master", Bootstrap: true}, &host{Role: "master"}, &host{Role: "worker"}
	c := &cluster{ControlPlane: 2, Hosts: []*host{first, second, worker}}
	settle := func() (reached []string) {
		for range stages {
			for _, h := range c.Hosts {
				next := c.nextStage(h)
				if next != "" {
					h.Progress.Stage = next
				}
			}
		}
		for _, h := range c.Hosts {
			reached = append(reached, h.Progress.Stage)
		}
		return reached
	}
	require.Equal(t, []string{awaitsControlPlane, rebooting, awaitsControlPlane}, settle())
	second.Progress.Stage = joined
	require.Equal(t, []string{rebooting, joined, rebooting}, settle())
}
