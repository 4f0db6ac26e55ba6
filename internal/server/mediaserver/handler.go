package mediaserver

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/bareboot/bareboot/internal/media"
)

// stallTimeout is long, since a BMC keeps its connection while the host reads nothing.
const stallTimeout = 10 * time.Minute

type handler struct {
	sum     string
	allowed []netip.Prefix
	// files opens each medium by its path.
	files   map[string]func() (*io.SectionReader, error)
	traffic *traffic
	base    *baseFile
	// directories are the first segments of the paths.
	directories []string
	onRequest   func()
}

// register adds the media, which are made on first request. It returns the paths of the ISO to boot and of the others.
func (h *handler) register(set media.Set, origin, token string, minimal bool) (main string, others []string, err error) {
	// The root file system's URL shows in every host's kernel arguments, so it must not lead to the others.
	public := fmt.Sprintf("%.8x", sha256.Sum256([]byte(token)))
	h.directories = []string{token, public}
	directory := "/" + token + "/"
	rootfs := "/" + public + "/" + set.RootfsName()
	full := directory + set.Name + ".iso"
	small := directory + set.Name + "-minimal.iso"
	script := directory + set.Name + ".ipxe"

	set = set.Compact()
	h.files = map[string]func() (*io.SectionReader, error){
		full:  sync.OnceValues(func() (*io.SectionReader, error) { return media.Whole(set.Full()) }),
		small: sync.OnceValues(func() (*io.SectionReader, error) { return media.Whole(set.Minimal(origin + rootfs)) }),
	}
	pxe := sync.OnceValues(func() ([]media.File, error) { return set.PXE(origin+"/"+token, origin+rootfs) })
	for _, name := range set.PXENames() {
		h.files[directory+name] = func() (*io.SectionReader, error) {
			files, err := pxe()
			if i := slices.IndexFunc(files, func(file media.File) bool { return file.Name == name }); i >= 0 {
				return files[i].Content, nil
			}
			return nil, fmt.Errorf("there is no %s: %w", name, err)
		}
	}
	h.files[rootfs] = h.files[directory+set.RootfsName()]
	var paths []string
	switch {
	case minimal:
		paths = []string{small, full, script}
	case set.HasMinimal():
		paths = []string{full, small, script}
	default:
		paths = []string{full, script}
	}
	_, err = h.files[paths[0]]()
	return paths[0], paths[1:], err
}

func (h *handler) isAllowed(client netip.Addr) bool {
	return len(h.allowed) == 0 || slices.ContainsFunc(h.allowed, func(network netip.Prefix) bool { return network.Contains(client) })
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.onRequest()
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	client := peer.Addr().Unmap()
	var content *io.SectionReader
	if open := h.files[r.URL.Path]; open != nil && h.isAllowed(client) {
		if h.base.check() != nil {
			http.Error(w, "the base ISO has changed", http.StatusServiceUnavailable)
			return
		}
		content, _ = open() // a medium that this base cannot make is not found
	}
	switch {
	case content == nil:
		http.NotFound(w, r)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		w.WriteHeader(http.StatusMethodNotAllowed)
	default:
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("ETag", `"`+h.sum+`"`)
		own := io.NewSectionReader(content.Outer())
		http.ServeContent(&sender{w, own, h.traffic.of(client), h.base}, r, "", time.Time{}, own)
	}
}

// sender counts what a client reads, drops one that stalls, and lets the kernel do the copying.
type sender struct {
	http.ResponseWriter
	content *io.SectionReader
	sent    *counter
	base    *baseFile
}

// prepare is called before each piece is sent.
func (s *sender) prepare() error {
	_ = http.NewResponseController(s.ResponseWriter).SetWriteDeadline(time.Now().Add(stallTimeout))
	return s.base.check()
}

func (s *sender) Write(p []byte) (int, error) {
	if err := s.prepare(); err != nil {
		return 0, err
	}
	n, err := s.ResponseWriter.Write(p)
	s.sent.add(int64(n))
	return n, err
}

// ReadFrom is how http.ServeContent hands over the range that it chose.
func (s *sender) ReadFrom(r io.Reader) (done int64, err error) {
	limited, ok := r.(*io.LimitedReader)
	if !ok || limited.R != io.Reader(s.content) {
		return io.Copy(struct{ io.Writer }{s}, r)
	}
	const step = 4 << 20
	start, err := s.content.Seek(0, io.SeekCurrent)
	for n := int64(1); done < limited.N && n > 0 && err == nil; done += n {
		if err := s.prepare(); err != nil {
			return done, err
		}
		n, err = media.Copy(s.ResponseWriter, s.content, start+done, min(step, limited.N-done))
		s.sent.add(n)
	}
	return done, err
}
