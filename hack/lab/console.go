//go:build linux

package lab

import (
	"io"
	"time"
)

// Type presses keys at the serial console. Each is a text or an escape sequence, and gets time to take effect.
func (g *Guest) Type(keys ...string) error {
	if g.keyboard == nil {
		keyboard, err := g.connect("console")
		if err != nil {
			return err
		}
		g.keyboard = keyboard
		// QEMU logs the output. Unread, it would stall the guest.
		go func() { _, _ = io.Copy(io.Discard, keyboard) }()
	}
	for _, key := range keys {
		if _, err := io.WriteString(g.keyboard, key); err != nil {
			return err
		}
		time.Sleep(300 * time.Millisecond)
	}
	return nil
}
