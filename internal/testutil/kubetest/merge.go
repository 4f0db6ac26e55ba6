package kubetest

import (
	"encoding/json"
	"maps"
	"net/http"
	"path"
	"regexp"
	"strings"
)

var namespaceInPath = regexp.MustCompile(`/namespaces/[^/]+/`)

// inAnyNamespace returns the path that lists a collection's kind in all namespaces.
func inAnyNamespace(collection string) string {
	return namespaceInPath.ReplaceAllString(collection, "/")
}

func isMerge(r *http.Request) bool {
	isSubresource := strings.Contains(resourceOf(r.URL.Path), "/")
	return r.Method == http.MethodPatch && !isSubresource && r.Header.Get("Content-Type") == "application/merge-patch+json"
}

// write creates an object, or merges a patch into one. It honours a dry run, and a resourceVersion in a patch.
func (s *Standin) write(r *http.Request) (code int, reply Object) {
	var given Object
	if err := json.NewDecoder(r.Body).Decode(&given); err != nil {
		return failure(http.StatusBadRequest, "BadRequest", err.Error())
	}
	if r.Method == http.MethodPost && s.objects[path.Join(r.URL.Path, nameOf(given))] != nil {
		return failure(http.StatusConflict, "AlreadyExists", nameOf(given)+" already exists")
	}
	if r.Method == http.MethodPatch {
		present := s.objects[r.URL.Path]
		if present == nil {
			return notFound()
		}
		given = merged(present, given)
		if given["metadata"].(Object)["resourceVersion"] != present["metadata"].(Object)["resourceVersion"] {
			return failure(http.StatusConflict, "Conflict", "the object has been modified")
		}
	}
	if !r.URL.Query().Has("dryRun") {
		if err := s.store(given); err != nil {
			return failure(http.StatusInternalServerError, "InternalError", err.Error())
		}
	}
	return http.StatusOK, given
}

// merged follows RFC 7386, and leaves its arguments alone.
func merged(present, patch Object) Object {
	result := Object{}
	maps.Copy(result, present)
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(result, key)
		case Object:
			inner, _ := result[key].(Object)
			result[key] = merged(inner, value)
		default:
			result[key] = value
		}
	}
	return result
}
