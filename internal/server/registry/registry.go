// Package registry serves a bundle as a read-only image registry.
package registry

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/bareboot/bareboot/internal/store/bundle"
)

// Registry is an http.Handler. A digest is served from any repository, since one login opens them all.
type Registry struct {
	// login is hashed so that comparing it takes the same time for any guess.
	login [sha256.Size]byte
	log   *slog.Logger

	mutex  sync.Mutex
	bundle *bundle.Bundle
	// damaged is the stamp of the bundle when it last failed to open.
	damaged string

	// checks has a *check for each blob that was asked for.
	checks sync.Map
	// warned has the time at which each warning was last logged.
	warned sync.Map
}

// New returns a registry that asks for a login.
func New(from *bundle.Bundle, user, password string, log *slog.Logger) *Registry {
	return &Registry{bundle: from, login: sha256.Sum256([]byte(user + ":" + password)), log: log}
}

var route = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs|tags)/([^/]+)$`)

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("Docker-Distribution-API-Version", "registry/2.0")
	user, password, _ := request.BasicAuth()
	if login := sha256.Sum256([]byte(user + ":" + password)); subtle.ConstantTimeCompare(login[:], r.login[:]) != 1 {
		w.Header().Set("WWW-Authenticate", `Basic realm="bareboot"`)
		refuse(w, http.StatusUnauthorized, "UNAUTHORIZED", "authentication required")
		return
	}
	r.log.Debug(fmt.Sprintf("Registry: %s asks %s %q", request.RemoteAddr, request.Method, request.URL.Path))
	match := route.FindStringSubmatch(request.URL.Path)
	switch path := request.URL.Path; {
	case request.Method != http.MethodGet && request.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		refuse(w, http.StatusMethodNotAllowed, "UNSUPPORTED", "this registry is read-only")
	case path == "/v2/" || path == "/v2":
		reply(w, struct{}{})
	case path == "/v2/_catalog":
		reply(w, map[string]any{"repositories": page(w, request, r.current().Repositories())})
	case match != nil && match[2] == "manifests":
		r.serveManifest(w, request, match[1], match[3])
	case match != nil && match[2] == "blobs":
		r.serveBlob(w, request, match[3])
	case match != nil && match[3] == "list":
		r.serveTags(w, request, match[1])
	default:
		refuse(w, http.StatusNotFound, "UNSUPPORTED", "no such route")
	}
}

// current notices images that were added, as for an upgrade. While the bundle cannot be read, the last list stands.
func (r *Registry) current() *bundle.Bundle {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	// Reading an archive takes long, so one that is damaged is tried again only once it has changed.
	opened, now := r.bundle.Stamp()
	if now == opened || now == r.damaged {
		return r.bundle
	}
	reopened, err := bundle.Open(r.bundle.Dir)
	if err != nil {
		r.damaged = now
		r.warn(err)
		return r.bundle
	}
	r.bundle = reopened
	return r.bundle
}

func (r *Registry) serveManifest(w http.ResponseWriter, request *http.Request, repository, reference string) {
	from := r.current()
	digest := reference
	image, isListed := from.Tagged(repository, reference)
	if isListed {
		digest = image.Digest
	} else if !bundle.IsDigest(digest) {
		refuse(w, http.StatusNotFound, "MANIFEST_UNKNOWN", "manifest unknown")
		return
	}
	manifest, err := from.Manifest(digest)
	if !isListed && (isMissing(err) || errors.Is(err, bundle.ErrNotManifest)) {
		refuse(w, http.StatusNotFound, "MANIFEST_UNKNOWN", "manifest unknown")
		return
	}
	if err != nil {
		r.fail(w, err)
		return
	}
	describe(w, manifest.MediaType, digest)
	http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(manifest.Data))
}

func (r *Registry) serveTags(w http.ResponseWriter, request *http.Request, repository string) {
	tags := r.current().Tags(repository)
	if len(tags) == 0 {
		refuse(w, http.StatusNotFound, "NAME_UNKNOWN", "repository name not known to registry")
		return
	}
	reply(w, map[string]any{"name": repository, "tags": page(w, request, tags)})
}

// page returns the part of a sorted list that the query asks for, and links to the next.
func page(w http.ResponseWriter, request *http.Request, all []string) []string {
	query := request.URL.Query()
	first, isFound := slices.BinarySearch(all, query.Get("last"))
	if isFound {
		first++
	}
	rest := append([]string{}, all[first:]...)
	count, err := strconv.Atoi(query.Get("n"))
	if err != nil || count < 0 || count >= len(rest) {
		return rest
	}
	if count > 0 {
		next := url.URL{Path: request.URL.Path, RawQuery: url.Values{"n": {strconv.Itoa(count)}, "last": {rest[count-1]}}.Encode()}
		w.Header().Set("Link", "<"+next.String()+`>; rel="next"`)
	}
	return rest[:count]
}

func describe(w http.ResponseWriter, mediaType, digest string) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Docker-Content-Digest", digest)
	w.Header().Set("ETag", `"`+digest+`"`)
}

func isMissing(err error) bool {
	file, ok := errors.AsType[*bundle.FileError](err)
	return ok && file.IsMissing()
}

// fail tells the client no path of this machine.
func (r *Registry) fail(w http.ResponseWriter, err error) {
	r.warn(err)
	if errors.Is(err, bundle.ErrNoBundle) {
		refuse(w, http.StatusServiceUnavailable, "UNAVAILABLE", "the disk with the bundle is not mounted on the site server")
		return
	}
	refuse(w, http.StatusInternalServerError, "UNKNOWN", "the bundle is damaged: run `bareboot bundle verify` on the site server")
}

// warn repeats itself once a minute at most, since hosts try again and again.
func (r *Registry) warn(err error) {
	if last, ok := r.warned.Load(err.Error()); !ok || time.Since(last.(time.Time)) > time.Minute {
		r.warned.Store(err.Error(), time.Now())
		r.log.Warn("The registry cannot serve: " + err.Error())
	}
}

func reply(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	reply(w, map[string]any{"errors": []map[string]string{{"code": code, "message": message}}})
}
