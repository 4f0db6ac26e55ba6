//go:build linux

package lab

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// makeConsole makes the two ends of QEMU's "pipe". The output is a plain file: the log of a socket repeats bytes when its reader is slow.
func (g *Guest) makeConsole() error {
	path := filepath.Join(g.dir, "console")
	return errors.Join(unix.Mkfifo(path+".in", 0o600), os.WriteFile(path+".log", nil, 0o644), os.Symlink("console.log", path+".out"))
}

// Type presses keys at the serial console. Each is a text or an escape sequence, and gets time to take effect.
func (g *Guest) Type(keys ...string) error {
	for _, key := range keys {
		if err := appendTo(filepath.Join(g.dir, "console.in"), key); err != nil {
			return err
		}
		time.Sleep(300 * time.Millisecond)
	}
	return nil
}
