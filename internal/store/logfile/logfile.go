// Package logfile keeps the log of long commands in an asset directory. Several commands may write it at once.
// A line that cannot be written is dropped, since no install may fail for the sake of its log.
package logfile

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/bareboot/bareboot/internal/store/assetdir"
)

const (
	// Current has the newest lines. When it is full, it replaces Previous.
	Current = assetdir.Folder + "/bareboot.log"
	// Previous has the lines before those.
	Previous = assetdir.Folder + "/bareboot.1.log"

	// maxSize holds about three hours of polls.
	maxSize = 8 << 20
	// maxHeld limits the lines that are kept in memory until Begin.
	maxHeld = 1 << 20
)

// Log is one command's share of the file. It is safe for concurrent use.
type Log struct {
	dir   string
	limit int64

	mutex    sync.Mutex
	hasBegun bool
	held     []byte
}

// New returns a log that writes nothing until Begin, so that a command which fails on its input leaves no file.
func New(dir string) *Log { return &Log{dir: dir, limit: maxSize} }

// Begin writes the lines so far, and from then on each line at once.
func (l *Log) Begin() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.hasBegun {
		return
	}
	l.hasBegun = true
	_ = os.Mkdir(assetdir.Path(l.dir, assetdir.Folder), 0o700)
	l.append(l.held)
	l.held = nil
}

// Print adds a text, with the time and the process id before each of its lines. The caller masks it.
func (l *Log) Print(text string) {
	var lines []byte
	for line := range strings.SplitSeq(strings.Trim(text, "\n"), "\n") {
		lines = fmt.Appendf(lines, "%s [%d] %s\n", time.Now().UTC().Format("2006-01-02T15:04:05.000Z"), os.Getpid(), line)
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.hasBegun {
		l.append(lines)
	} else if len(l.held) < maxHeld {
		l.held = append(l.held, lines...)
	}
}

// append opens the file each time, since another command may have replaced it, or the disk may have room again.
func (l *Log) append(lines []byte) {
	if !l.hasRoom() && !l.rotate() {
		return
	}
	file, err := os.OpenFile(assetdir.Path(l.dir, Current), os.O_WRONLY|os.O_APPEND|os.O_CREATE, assetdir.Secret)
	if err != nil {
		return
	}
	defer file.Close()
	_, _ = file.Write(lines)
}

// hasRoom is false for a link or a pipe too, which is then moved aside, and never written through.
func (l *Log) hasRoom() bool {
	info, err := os.Lstat(assetdir.Path(l.dir, Current))
	return err != nil || info.Mode().IsRegular() && info.Size() < l.limit
}

// rotate holds a lock, or a second command could replace Previous with the new, empty file.
func (l *Log) rotate() bool {
	lock := flock.New(assetdir.Path(l.dir, assetdir.Folder+"/log.lock"))
	defer lock.Close()
	for range 20 {
		// Where locking fails, as on a full disk, it goes on unlocked.
		if isLocked, err := lock.TryLock(); isLocked || err != nil {
			return l.hasRoom() || os.Rename(assetdir.Path(l.dir, Current), assetdir.Path(l.dir, Previous)) == nil
		}
		time.Sleep(time.Millisecond)
	}
	return l.hasRoom()
}

// Read returns a directory's log, oldest line first. It is empty if there is none.
func Read(dir string) (string, error) {
	var all strings.Builder
	for _, name := range []string{Previous, Current} {
		path := assetdir.Path(dir, name)
		if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return all.String(), err
		}
		all.Write(text)
	}
	return all.String(), nil
}
