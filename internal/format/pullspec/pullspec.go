// Package pullspec takes apart the names of images, as in quay.io/okd/scos-release:4.19.0.
package pullspec

import (
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

// Repository returns a pull spec without its tag or digest.
func Repository(pullSpec string) string {
	repository, _, _ := strings.Cut(pullSpec, "@")
	if colon := strings.LastIndex(repository, ":"); colon > strings.LastIndex(repository, "/") {
		return repository[:colon]
	}
	return repository
}

// Host returns the registry of a pull spec.
func Host(pullSpec string) string {
	host, _, _ := strings.Cut(pullSpec, "/")
	return host
}

// Canonical returns a repository as the hosts spell it before they look for its mirrors: docker.io/nginx is docker.io/library/nginx.
func Canonical(repository string) string {
	host, path, hasPath := strings.Cut(repository, "/")
	switch {
	case !hasPath || !strings.ContainsAny(host, ".:") && host != "localhost":
		path = repository
	case host != "docker.io" && host != "index.docker.io":
		return repository
	}
	if !strings.Contains(path, "/") {
		path = "library/" + path
	}
	return "docker.io/" + path
}

// Digest returns that of a pull spec, or "".
func Digest(pullSpec string) string {
	_, digest, _ := strings.Cut(pullSpec, "@")
	return digest
}

var plain = regexp.MustCompile(`^[\w\[][\w.:/@\[\]+-]*$`)

// IsPlain reports whether text has only the characters of a pull spec, none of which is syntax in a script or a config.
func IsPlain(text string) bool { return plain.MatchString(text) }

// IsValid reports whether text names a repository and a tag or digest.
func IsValid(text string) bool {
	_, err := name.ParseReference(text, name.WithDefaultRegistry(""))
	return err == nil && strings.Contains(text, "/") && IsPlain(text) && text != Repository(text)
}
