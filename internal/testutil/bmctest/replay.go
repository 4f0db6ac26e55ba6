package bmctest

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/bareboot/bareboot/internal/format/bmcrecord"
)

// Replay returns a BMC that gives each request of a recording its last reply. A recording has no writes, so those are
// answered as the standard has it, and change the resources.
func Replay(recording bmcrecord.Recording) *BMC {
	b := &BMC{Resources: map[string]Object{}}
	// fixed has the replies that are not simply a resource.
	fixed := map[string]bmcrecord.Reply{}
	for _, reply := range recording.Replies {
		at, err := url.Parse(reply.Path)
		if err != nil || reply.Method == http.MethodDelete {
			continue
		}
		key := requestKey(reply.Method, at)
		resource, isObject := reply.Body.(Object)
		switch {
		case reply.Method == http.MethodGet && reply.Status == http.StatusOK && isObject && at.RawQuery == "":
			b.Resources[strings.TrimSuffix(at.Path, "/")] = resource
			delete(fixed, key)
		case reply.Method == http.MethodPost && reply.Header["X-Auth-Token"] != "":
			delete(fixed, key)
		default:
			fixed[key] = reply
		}
	}
	b.Resources = copied(b.Resources)
	b.Intercept = func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		reply, isFixed := fixed[requestKey(r.Method, r.URL)]
		if !isFixed {
			next(w, r)
			return
		}
		for name, value := range reply.Header {
			w.Header().Set(name, value)
		}
		w.WriteHeader(reply.Status)
		if reply.Body != nil {
			_ = json.NewEncoder(w).Encode(reply.Body)
		}
		_, _ = w.Write([]byte(reply.Text))
	}
	return b
}

func requestKey(method string, at *url.URL) string { return method + " " + at.Path + "?" + at.RawQuery }

// copied is decoded, but keeps each number as it is written.
func copied(tree map[string]Object) (result map[string]Object) {
	data, _ := json.Marshal(tree)
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.UseNumber()
	_ = decoder.Decode(&result)
	return result
}
