package registry

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bareboot/bareboot/internal/store/bundle"
)

// patience is how long a reply waits for a blob's checksum before it starts. Clients give up on a silent server,
// and a large layer on a slow disk takes minutes.
var patience = 2 * time.Second

// check is the reading of one blob for its checksum. All clients share it, and it stands until the file changes.
type check struct {
	stamp string
	done  chan struct{}
	err   error
}

func (r *Registry) check(from *bundle.Bundle, digest, stamp string) *check {
	fresh := &check{stamp: stamp, done: make(chan struct{})}
	for {
		stored, isKnown := r.checks.LoadOrStore(digest, fresh)
		if !isKnown {
			break
		}
		if known := stored.(*check); known.stamp == stamp {
			return known
		}
		r.checks.CompareAndDelete(digest, stored)
	}
	go func() {
		defer close(fresh.done)
		// A disk that failed once may be plugged in again.
		if fresh.err = from.Verify(context.Background(), digest, nil); fresh.err != nil {
			r.checks.CompareAndDelete(digest, fresh)
		}
	}()
	return fresh
}

// CheckAhead warns of missing files, and reads the releases' blobs for their checksums, so that no host waits for that.
func (r *Registry) CheckAhead(ctx context.Context) {
	from := r.current()
	if err := from.CheckSizes(from.Images()); err != nil {
		r.warn(err)
	}
	for _, release := range from.Releases() {
		contents, err := from.Inspect(from.ImagesOf(release))
		if err != nil {
			return
		}
		for _, digest := range contents.Unread() {
			blob, err := from.Blob(digest)
			if err != nil {
				return
			}
			blob.Close()
			verdict := r.check(from, digest, blob.Stamp)
			select {
			case <-ctx.Done():
				return
			case <-verdict.done:
			}
			if verdict.err != nil {
				r.warn(verdict.err)
			}
		}
	}
}

// serveBlob completes no reply, of the whole or of a range, unless the blob has the right checksum.
func (r *Registry) serveBlob(w http.ResponseWriter, request *http.Request, digest string) {
	from := r.current()
	blob, err := from.Blob(digest)
	if isMissing(err) {
		refuse(w, http.StatusNotFound, "BLOB_UNKNOWN", "blob unknown to registry")
		return
	}
	if err != nil {
		r.fail(w, err)
		return
	}
	defer blob.Close()
	if request.Method == http.MethodGet {
		verdict := r.check(from, digest, blob.Stamp)
		select {
		case <-verdict.done:
			if verdict.err != nil {
				r.fail(w, verdict.err)
				return
			}
		case <-time.After(patience):
		}
		connection, _ := request.Context().Value(connectionKey{}).(*batchingConn)
		w = &heldReply{ResponseWriter: w, registry: r, verdict: verdict, connection: connection}
	}
	// No registry client asks for several ranges, and each would cost a buffer.
	if strings.Contains(request.Header.Get("Range"), ",") {
		request.Header.Del("Range")
	}
	describe(w, "application/octet-stream", digest)
	http.ServeContent(w, request, "", time.Time{}, blob)
}

// heldReply keeps the end of a body back until the blob's checksum is known.
type heldReply struct {
	http.ResponseWriter
	registry   *Registry
	verdict    *check
	connection *batchingConn
}

type buffers struct {
	plain     [128 << 10]byte
	encrypted [132 << 10]byte
}

var pool = sync.Pool{New: func() any { return new(buffers) }}

// ReadFrom is how http.ServeContent sends a body.
func (h *heldReply) ReadFrom(body io.Reader) (int64, error) {
	length, _ := strconv.ParseInt(h.Header().Get("Content-Length"), 10, 64)
	buffer := pool.Get().(*buffers)
	defer pool.Put(buffer)
	w := batchedWriter{h.ResponseWriter, h.connection, buffer.encrypted[:]}
	sent, err := io.CopyBuffer(w, io.LimitReader(body, length-1), buffer.plain[:])
	if err != nil {
		return sent, err
	}
	<-h.verdict.done
	if h.verdict.err != nil {
		h.registry.warn(h.verdict.err)
		panic(http.ErrAbortHandler)
	}
	last, err := io.CopyBuffer(w, body, buffer.plain[:])
	return sent + last, err
}
