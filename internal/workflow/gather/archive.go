package gather

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/netcause"
)

// archive is a .tar.gz that masks the secrets in every file. It is safe for concurrent use.
// It is kept in memory, so that slow hosts do not hold the directory's lock, and a kill leaves no file behind.
type archive struct {
	// root is the directory that holds every file.
	root   string
	mask   func(string) string
	logger *slog.Logger

	mutex     sync.Mutex
	content   bytes.Buffer
	gzip      *gzip.Writer
	tar       *tar.Writer
	err       error
	failures  strings.Builder
	fileCount int
}

func newArchive(root string, mask func(string) string, logger *slog.Logger) *archive {
	a := &archive{root: root, mask: mask, logger: logger}
	a.gzip = gzip.NewWriter(&a.content)
	a.tar = tar.NewWriter(a.gzip)
	return a
}

func (a *archive) add(name, content string) { a.addUnmasked(name, a.mask(content)) }

// addUnmasked leaves any error for finish to return.
func (a *archive) addUnmasked(name, content string) {
	header := &tar.Header{Name: path.Join(a.root, name), Mode: 0o600, Size: int64(len(content)), ModTime: time.Now()}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.fileCount++
	if a.err != nil {
		return
	}
	if err := a.tar.WriteHeader(header); err != nil {
		a.err = err
		return
	}
	_, a.err = io.WriteString(a.tar, content)
}

func (a *archive) addJSON(name string, value any) {
	text, _ := json.MarshalIndent(value, "", "  ") // it was decoded from JSON
	a.add(name, string(text)+"\n")
}

// addFailure records what could not be gathered. Only the log gets the error's
// hint: it may name an option, which the command line cannot show as a flag in a file.
func (a *archive) addFailure(what string, err error) {
	var advice string
	if hinted, ok := errors.AsType[*hint.Error](err); ok {
		advice = "; " + hinted.Hint
		err = hinted.Cause
	}
	_, cause := netcause.Of(err)
	line := fmt.Sprintf("Not gathered: %s: %s", what, cause)
	a.logger.Warn(line + advice)
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.failures.WriteString(line + "\n")
}

// finish adds the list of failures, and returns the archive's bytes.
func (a *archive) finish() ([]byte, error) {
	a.add("not-gathered.txt", a.failures.String())
	if err := errors.Join(a.err, a.tar.Close(), a.gzip.Close()); err != nil {
		return nil, fmt.Errorf("cannot pack the archive: %w", err)
	}
	return a.content.Bytes(), nil
}
