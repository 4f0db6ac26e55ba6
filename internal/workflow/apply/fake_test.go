package apply

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/revision"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/install"
	"github.com/bareboot/bareboot/pkg/config"
)

func TestMain(m *testing.M) {
	sitetest.BlockNetwork()
	pollInterval, startTimeout = time.Millisecond, 0
	os.Exit(m.Run())
}

// Keys take long to make.
var sharedIdentity = sync.OnceValues(identity.New)

type object = map[string]any

// scene is an asset directory, and a fake of its service and of its rendezvous host's scripts.
type scene struct {
	t       *testing.T
	options workflow.Options
	server  *http.Server

	mutex sync.Mutex
	// status is empty while no cluster is registered.
	status string
	macs   []string
	posted string
	// log has the changes in their order: each call, and each request that the host took.
	log   []string
	taken []revision.Revision
	// refusedPath is answered with 400. With refusal, the host reports that a registration failed.
	refusedPath, refusal string
	// onRequest is called before the host takes one, and keeps it from doing so with false.
	onRequest func() bool
}

// start builds an image, and has its three hosts register.
func start(t *testing.T, edits ...func(sitetest.Files)) *scene {
	files, address := sitetest.New(t), assistedtest.Address()
	files.Set(config.AgentConfigFile, "rendezvousIP", address)
	files.Set(config.AgentConfigFile, "hosts.0.networkConfig.interfaces.0.ipv4.address.0.ip", address)
	for _, edit := range edits {
		edit(files)
	}
	s := &scene{t: t, options: workflow.Options{Dir: files.Dir(), CacheDir: t.TempDir()}, status: "ready", macs: sitetest.MACs}
	require.NoError(t, assetdir.Update(t.Context(), s.options.Dir, func(state *assetdir.State) (err error) {
		state.Identity, err = sharedIdentity()
		return err
	}))
	s.build()
	booted, err := os.ReadFile(assetdir.Path(s.options.Dir, assetdir.RevisionFile))
	require.NoError(t, err)
	s.posted = string(booted)

	listener, err := net.Listen("tcp", address+":8090")
	if err != nil {
		t.Skipf("this system has only one loopback address: %v", err)
	}
	tokens := s.state().Identity.Tokens
	s.server = &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		code, reply := http.StatusUnauthorized, any(nil)
		if r.Header.Get("Authorization") == tokens.User || r.Method == http.MethodGet && r.Header.Get("Watcher-Authorization") == tokens.Watcher {
			code, reply = s.reply(r)
		}
		w.WriteHeader(code)
		_ = json.NewEncoder(w).Encode(reply)
	})}
	go func() { _ = s.server.Serve(listener) }()
	t.Cleanup(func() { s.server.Close() })
	return s
}

func (s *scene) build() {
	_, err := install.CreateConfigImage(s.t.Context(), s.options)
	require.NoError(s.t, err)
}

func (s *scene) state() assetdir.State {
	state, err := assetdir.ReadState(s.options.Dir)
	require.NoError(s.t, err)
	return state
}

func (s *scene) set(file, key string, value any) {
	path := filepath.Join(s.options.Dir, file)
	text, _ := os.ReadFile(path)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(s.t, os.WriteFile(path, []byte(testenv.SetYAML(s.t, string(text), key, value)), 0o600))
}

func (s *scene) apply() (Plan, error) {
	return Apply(s.t.Context(), s.options, false, func(Plan) error { return nil })
}

func (s *scene) mustApply() Plan {
	plan, err := s.apply()
	require.NoError(s.t, err)
	return plan
}

func (s *scene) hold() string {
	posted, err := revision.Parse([]byte(s.posted))
	require.NoError(s.t, err)
	return posted.Hold
}

func (s *scene) lastTaken() revision.Revision { return s.taken[len(s.taken)-1] }

func (s *scene) reply(r *http.Request) (int, any) {
	path := strings.TrimPrefix(r.URL.Path, "/api/assisted-install/v2")
	body, _ := io.ReadAll(r.Body)
	switch {
	case r.Method == http.MethodPut:
		_ = json.Unmarshal(body, &s.posted)
		s.take()
		return http.StatusOK, nil
	case r.Method == http.MethodPatch && s.refusedPath == path:
		return http.StatusBadRequest, object{"reason": "api-vip is already in use"}
	case r.Method == http.MethodPatch:
		if rest, isInfraEnv := strings.CutPrefix(path, "/infra-envs/"); isInfraEnv {
			path = "/infra-env" + rest[36:]
		}
		s.log = append(s.log, path+" "+string(body))
		return http.StatusCreated, nil
	case s.status == "", path == "/events":
		return http.StatusOK, []object{}
	case strings.HasSuffix(path, "/ui-settings"):
		return http.StatusOK, s.posted
	case path == "/clusters/c1":
		return http.StatusOK, s.cluster()
	}
	return http.StatusOK, []object{{"id": "c1"}}
}

func (s *scene) take() {
	if s.onRequest != nil && !s.onRequest() {
		return
	}
	request, _ := revision.Parse([]byte(s.posted))
	answer := request
	switch {
	case request.Hold != "":
		s.log = append(s.log, "hold: "+request.Hold)
	case s.refusal != "":
		answer = s.lastTaken()
		answer.ID, answer.Hold, answer.Refusal = request.ID, revision.Refused, s.refusal
	case request.Update.RegistersAgain:
		s.log = append(s.log, "register again")
	default:
		s.log = append(s.log, "new files")
	}
	s.taken = append(s.taken, request)
	answer.Update = nil
	text, _ := json.Marshal(answer)
	s.posted = string(text)
}

// cluster has hosts with the disks S<n> and T<n>, of which the first is selected, and a CD drive.
func (s *scene) cluster() object {
	var hosts []object
	for i, mac := range s.macs {
		disk := func(name, serial string, isEligible bool) object {
			return object{
				"id": "id-" + name, "path": "/dev/" + name, "serial": fmt.Sprint(serial, i), "size_bytes": 240e9,
				"installation_eligibility": object{"eligible": isEligible, "not_eligible_reasons": []string{"Drive type is ODD"}},
			}
		}
		inventory, _ := json.Marshal(object{
			"hostname": fmt.Sprint("master-", i), "interfaces": []object{{"mac_address": mac}},
			"disks": []object{disk("sda", "S", true), disk("sdb", "T", true), disk("sr0", "CD", false)},
		})
		hosts = append(hosts, object{
			"id": fmt.Sprint("h", i), "role": "master", "bootstrap": i == 0, "inventory": string(inventory), "installation_disk_id": "id-sda",
		})
	}
	return object{"id": "c1", "status": s.status, "hosts": hosts}
}
