//go:build linux

package data_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// The screen shows before bareboot-rendezvous has decided.
func TestConsoleTellsTheRendezvousHostByItsAddress(t *testing.T) {
	for address, want := range map[string]string{
		"192.0.2.20": "This is the rendezvous host.",
		"192.0.2.21": "This is not the rendezvous host, which is 192.0.2.20.",
		"":           "The rendezvous host is the one that gets 192.0.2.20.",
	} {
		h := newBootedHost(t, false)
		h.fake("curl", "exit 7")
		h.fake("sleep", "kill $PPID")
		h.run("bareboot-console", "ADDRESS="+address)
		assert.Contains(t, h.read("/etc/issue.d/60-bareboot.issue"), want)
	}
}
