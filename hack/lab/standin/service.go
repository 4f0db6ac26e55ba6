package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

var database = caller{base: databaseURL}

// request is one call, with the state that it may change.
type request struct {
	*http.Request
	*state
	body []byte
}

type route struct {
	pattern string
	// personas has the first letters of those who may call it: user, agent, watcher.
	personas string
	status   int
	handle   func(request) (any, error)
}

func runService() error {
	s := &service{}
	if err := s.readEnvironment(); err != nil {
		return err
	}
	for database.call(http.MethodGet, "", nil, nil) != nil {
		time.Sleep(2 * time.Second)
	}
	mux := http.NewServeMux()
	var mutex sync.Mutex
	mux.HandleFunc("GET /ready", func(http.ResponseWriter, *http.Request) {})
	for _, route := range s.routes() {
		pattern := strings.Replace(route.pattern, " ", " "+apiPath, 1)
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			mutex.Lock()
			defer mutex.Unlock()
			s.serve(w, r, route)
		})
	}
	log.Print("the service is up")
	return http.ListenAndServe(":8090", mux)
}

// handle runs a request against the state in the database, and stores the state even if the request fails.
func (s *service) handle(r *http.Request, route route) (any, error) {
	call := request{Request: r, state: &state{Clusters: []*cluster{}, Events: []event{}}}
	call.body, _ = io.ReadAll(r.Body)
	if err := s.authenticate(r, route.personas); err != nil {
		return nil, err
	}
	if err := database.call(http.MethodGet, "", nil, call.state); err != nil {
		return nil, err
	}
	s.monitor(call.state)
	reply, err := route.handle(call)
	return reply, errors.Join(err, database.call(http.MethodPut, "", call.state, nil))
}

func (s *service) serve(w http.ResponseWriter, r *http.Request, route route) {
	reply, err := s.handle(r, route)
	status := route.status
	if err != nil {
		refused, ok := errors.AsType[refusal](err)
		if !ok {
			refused = refusal{http.StatusInternalServerError, err.Error()}
		}
		status = refused.status
		reply = map[string]any{"code": fmt.Sprint(status), "id": status, "kind": "Error", "reason": refused.reason}
		if status == http.StatusUnauthorized || status == http.StatusForbidden {
			reply = map[string]any{"code": status, "message": refused.reason}
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply)
}

func (s *service) authenticate(r *http.Request, personas string) error {
	if s.key == nil {
		return nil
	}
	for header, scheme := range map[string]string{
		"Authorization": "userAuth", "X-Secret-Key": "agentAuth", "Watcher-Authorization": "watcherAuth",
	} {
		token := r.Header.Get(header)
		if token == "" || !strings.Contains(personas, scheme[:1]) || scheme == "watcherAuth" && !fakeRelease.hasPersonas() {
			continue
		}
		claims := jwt.MapClaims{}
		_, err := jwt.ParseWithClaims(token, claims, func(*jwt.Token) (any, error) { return s.key, nil },
			jwt.WithValidMethods([]string{"ES256"}), jwt.WithIssuedAt())
		if err != nil {
			return refuse(http.StatusUnauthorized, "%v", err)
		}
		if _, isNamed := claims["infra_env_id"].(string); !isNamed && !fakeRelease.hasPersonas() {
			return refuse(http.StatusUnauthorized, "claims are malformed")
		}
		if fakeRelease.hasPersonas() && claims["auth_scheme"] != scheme {
			return refuse(http.StatusForbidden, "the token is not for %s", scheme)
		}
		return nil
	}
	return refuse(http.StatusUnauthorized, "unauthenticated for invalid credentials")
}

func (s *service) routes() []route {
	return []route{
		{"GET /clusters", "uw", 200, listClusters},
		{"GET /clusters/{cluster}", "uaw", 200, func(r request) (any, error) { return r.cluster() }},
		{"POST /clusters", "u", 201, s.registerCluster},
		{"POST /clusters/import", "u", 201, importCluster},
		{"PATCH /clusters/{cluster}/install-config", "u", 201, saveOverrides},
		{"PATCH /clusters/{cluster}", "u", 201, updateVIPs},
		{"GET /clusters/{cluster}/ui-settings", "u", 200, getUISettings},
		{"PUT /clusters/{cluster}/ui-settings", "u", 200, putUISettings},
		{"GET /clusters/{cluster}/manifests", "u", 200, listManifests},
		{"POST /clusters/{cluster}/manifests", "u", 201, saveManifest},
		{"POST /clusters/{cluster}/actions/install", "u", 202, startInstall},
		{"GET /infra-envs", "uw", 200, func(r request) (any, error) {
			return slices.DeleteFunc([]*infraEnv{r.InfraEnv}, func(e *infraEnv) bool { return e == nil }), nil
		}},
		{"POST /infra-envs", "u", 201, s.registerInfraEnv},
		{"GET /infra-envs/{env}", "ua", 200, func(r request) (any, error) {
			_, err := r.cluster()
			return r.InfraEnv, err
		}},
		{"PATCH /infra-envs/{env}", "u", 201, updateNTPSources},
		{"GET /infra-envs/{env}/hosts", "ua", 200, listHosts},
		{"POST /infra-envs/{env}/hosts", "a", 201, registerHost},
		{"PATCH /infra-envs/{env}/hosts/{host}", "u", 201, updateHost},
		{"PATCH /infra-envs/{env}/hosts/{host}/installer-args", "u", 201, updateInstallerArgs},
		{"PATCH /infra-envs/{env}/hosts/{host}/ignition", "u", 201, updateIgnition},
		{"DELETE /infra-envs/{env}/hosts/{host}", "u", 204, deregisterHost},
		{"GET /infra-envs/{env}/hosts/{host}/instructions", "a", 200, instruct},
		{"PUT /infra-envs/{env}/hosts/{host}/progress", "a", 200, reportProgress},
		{"POST /infra-envs/{env}/hosts/{host}/actions/install", "u", 202, installHost},
		{"GET /events", "uw", 200, func(r request) (any, error) { return r.Events, nil }},
		// Not in the real API: the lab starts its Kubernetes from the signers that reached this host.
		{"GET /standin/signers", "a", 200, func(request) (any, error) { return s.signers, nil }},
	}
}

// cluster returns the cluster that the path names, by its own id or its infra-env's.
func (r request) cluster() (*cluster, error) {
	id := r.PathValue("cluster")
	if r.InfraEnv != nil && r.InfraEnv.ID == r.PathValue("env") {
		id = r.InfraEnv.ClusterID
	}
	for _, c := range r.Clusters {
		if c.ID == id {
			return c, nil
		}
	}
	return nil, refuse(http.StatusNotFound, "record not found")
}

func (r request) host() (*cluster, *host, error) {
	c, err := r.cluster()
	if err != nil {
		return nil, nil, err
	}
	for _, h := range c.Hosts {
		if h.ID == r.PathValue("host") {
			return c, h, nil
		}
	}
	return nil, nil, refuse(http.StatusNotFound, "record not found")
}
