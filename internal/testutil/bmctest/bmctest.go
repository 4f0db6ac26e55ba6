// Package bmctest is a fake BMC. It serves a tree of Redfish resources, a
// recorded one or its own, and keeps the state that requests change.
package bmctest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
)

// The only credentials that the BMC accepts.
const (
	Username = "admin"
	Password = "bmc-p4ssw0rd"
)

// Object is a JSON object.
type Object = map[string]any

// Machine is the server behind a BMC.
type Machine interface {
	Insert(url string) error
	Eject() error
	PowerOn() error
	PowerOff() error
	IsOn() bool
}

// Quirks are the ways in which BMCs differ.
type Quirks struct {
	// CDTarget is the boot target that leads to the virtual drive. The default is Cd; Import is Dell's own way.
	CDTarget string
	// Needs has, for each parameter that an insert must have, the error body that asks for it.
	Needs map[string][]byte
	// DeadSlots has the ids of slots that refuse every image.
	DeadSlots []string
	// IfMatch is the form of ETag that a PATCH must have: weak, strong, unquoted or absent. Empty accepts any.
	IfMatch string
	// TaskPolls makes each action a task that is running for so many polls.
	TaskPolls int
	// IgnoresOnce keeps an override until it is replaced. CDFirst boots a full drive whatever the override.
	IgnoresOnce, CDFirst bool
	// PowerOnConflicts is how many power-ons are refused after a power-off, as on an iDRAC 10.
	PowerOnConflicts int
	// LateTaskPolls is how many polls of a new task are answered with 404.
	LateTaskPolls int
	// FallsToLegacy changes the boot mode when the target is set. KeepsImageName shows an image after its eject.
	FallsToLegacy, KeepsImageName bool

	// RefusesExtras refuses an insert with more than Image. NeedsInserted refuses a PATCH of a slot without Inserted.
	RefusesExtras, NeedsInserted bool
	// HidesEjectWhenEmpty shows a slot's eject action, in place of its insert action, only while it is full.
	HidesEjectWhenEmpty bool
	// NeedsMode refuses an override without the boot mode, which other BMCs refuse with it.
	NeedsMode bool
	// AlwaysContinuous turns Once into Continuous. DropsOverride accepts an override, and ignores it.
	AlwaysContinuous, DropsOverride bool

	RefusesBootWhileOn, NoSessions bool
}

// BMC is an http.Handler. Set its fields before it serves, or through Change.
type BMC struct {
	Resources map[string]Object
	Quirks
	// Machine, if set, is driven by the requests.
	Machine Machine
	// Intercept, if set, gets each request, and passes it on by calling next.
	Intercept func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc)

	mutex sync.Mutex
	// sessions has the token of each open session by its path.
	sessions      map[string]string
	tasks         map[string]int
	changes       []string
	boots         []string
	bootsImported bool
	// conflictsLeft and hiddenPolls count down from their quirks.
	conflictsLeft, hiddenPolls int
}

// Change runs a function while no request does.
func (b *BMC) Change(change func()) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	change()
}

// State is a snapshot for a test to assert on.
type State struct {
	Sessions int
	// Changes has each write that was accepted, except logins.
	Changes []string
	// Boots has, for each power-on, the image that was booted, or "disk". A boot in Legacy mode is "legacy".
	Boots []string
	// Images is what the slots hold.
	Images          []string
	Power, Override string
}

// State returns the current state.
func (b *BMC) State() (state State) {
	b.Change(func() {
		state = State{
			Sessions: len(b.sessions),
			Changes:  slices.Clone(b.changes),
			Boots:    slices.Clone(b.boots),
			Images:   b.images(),
			Power:    text(b.System()["PowerState"]),
		}
		if boot := b.override(); boot["BootSourceOverrideEnabled"] != "Disabled" {
			state.Override = text(boot["BootSourceOverrideTarget"])
		}
	})
	return state
}

// ExpireSessions has every token refused, while its session stays listed.
func (b *BMC) ExpireSessions() {
	b.Change(func() {
		for session := range b.sessions {
			b.sessions[session] = "expired"
		}
	})
}

func text(value any) string {
	s, _ := value.(string)
	return s
}

// At returns the object at a path of keys, or nil.
func At(object Object, keys ...string) Object {
	for _, key := range keys {
		object, _ = object[key].(Object)
	}
	return object
}

func (b *BMC) find(link string) Object {
	link = strings.TrimSuffix(link, "/")
	if found := b.Resources[link]; found != nil {
		return found
	}
	return b.Resources[link+"/"]
}

// Refuse answers with a Redfish error.
func Refuse(w http.ResponseWriter, status int, id string) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(Object{"error": Object{
		"code":                  "Base.1.0.GeneralError",
		"message":               "See the details.",
		"@Message.ExtendedInfo": []Object{{"MessageId": id, "Message": "The fake BMC refuses."}},
	}})
}

func (b *BMC) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var intercept func(http.ResponseWriter, *http.Request, http.HandlerFunc)
	b.Change(func() { intercept = b.Intercept })
	if intercept != nil {
		intercept(w, r, b.answer)
	} else {
		b.answer(w, r)
	}
}

func (b *BMC) answer(w http.ResponseWriter, r *http.Request) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.sessions == nil {
		b.sessions = map[string]string{}
		b.tasks = map[string]int{}
	}
	if b.Machine != nil {
		b.System()["PowerState"] = "Off"
		if b.Machine.IsOn() {
			b.System()["PowerState"] = "On"
		}
	}
	w.Header().Set("Content-Type", "application/json")
	at := strings.TrimSuffix(r.URL.Path, "/")
	var body Object
	if r.Method == http.MethodPost || r.Method == http.MethodPatch {
		if json.NewDecoder(r.Body).Decode(&body) != nil || !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
			Refuse(w, http.StatusBadRequest, "Base.1.0.MalformedJSON")
			return
		}
	}
	_, isTask := b.tasks[at]
	switch {
	case r.Method == http.MethodPost && path.Base(at) == "Sessions":
		b.logIn(w, at, body)
	case at != "/redfish/v1" && !b.isLoggedIn(r):
		Refuse(w, http.StatusUnauthorized, "Base.1.0.NoValidSession")
	case r.Method == http.MethodDelete && b.sessions[at] != "":
		delete(b.sessions, at)
		w.WriteHeader(http.StatusNoContent)
	case r.Method == http.MethodPost:
		b.finish(w, r, b.act(w, at, body))
	case isTask:
		b.poll(w, at)
	case b.find(at) == nil:
		Refuse(w, http.StatusNotFound, "Base.1.0.ResourceMissingAtURI")
	case r.Method == http.MethodGet:
		w.Header().Set("ETag", `W/"`+tagOf(b.find(at))+`"`)
		_ = json.NewEncoder(w).Encode(b.shown(b.find(at)))
	case r.Method == http.MethodPatch && b.matches(w, r.Header.Get("If-Match"), tagOf(b.find(at))):
		b.finish(w, r, b.patch(w, b.find(at), body))
	}
}

func tagOf(resource Object) string {
	data, _ := json.Marshal(resource)
	return fmt.Sprintf("%08X", crc32.ChecksumIEEE(data))
}

// matches checks an If-Match header, and refuses the request if it does not have the form that the BMC requires.
func (b *BMC) matches(w http.ResponseWriter, given, tag string) bool {
	var want string
	switch b.IfMatch {
	case "":
		return true
	case "weak":
		want = `W/"` + tag + `"`
	case "strong":
		want = `"` + tag + `"`
	case "unquoted":
		want = tag
	}
	switch given {
	case want:
		return true
	case "":
		Refuse(w, http.StatusPreconditionRequired, "Base.1.0.PreconditionFailed")
	default:
		Refuse(w, http.StatusPreconditionFailed, "Base.1.0.PreconditionFailed")
	}
	return false
}

func (b *BMC) logIn(w http.ResponseWriter, at string, body Object) {
	switch {
	case b.NoSessions:
		Refuse(w, http.StatusNotFound, "Base.1.0.ResourceMissingAtURI")
	case body["UserName"] != Username || body["Password"] != Password:
		Refuse(w, http.StatusUnauthorized, "Base.1.0.InsufficientPrivilege")
	default:
		session := at + "/" + rand.Text()[:8]
		b.sessions[session] = rand.Text()
		w.Header().Set("X-Auth-Token", b.sessions[session])
		w.Header().Set("Location", session)
		w.WriteHeader(http.StatusCreated)
		_ = json.NewEncoder(w).Encode(Object{"@odata.id": session})
	}
}

func (b *BMC) isLoggedIn(r *http.Request) bool {
	user, password, _ := r.BasicAuth()
	for _, token := range b.sessions {
		if token == r.Header.Get("X-Auth-Token") {
			return true
		}
	}
	return user == Username && password == Password
}

// finish answers a write that was not refused.
func (b *BMC) finish(w http.ResponseWriter, r *http.Request, isAccepted bool) {
	if !isAccepted {
		return
	}
	b.changes = append(b.changes, r.Method+" "+r.URL.Path)
	if polls := cmp.Or(b.TaskPolls, strings.Count(r.URL.Path, "ImportSystemConfiguration")); polls > 0 && r.Method == http.MethodPost {
		task := fmt.Sprint("/redfish/v1/TaskService/Tasks/", len(b.tasks))
		b.tasks[task] = polls
		b.hiddenPolls = b.LateTaskPolls
		w.Header().Set("Location", task)
		w.WriteHeader(http.StatusAccepted)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func (b *BMC) poll(w http.ResponseWriter, task string) {
	if b.hiddenPolls > 0 {
		b.hiddenPolls--
		Refuse(w, http.StatusNotFound, "Base.1.0.ResourceMissingAtURI")
		return
	}
	state := "Completed"
	if b.tasks[task] > 0 {
		b.tasks[task]--
		state = "Running"
		w.WriteHeader(http.StatusAccepted)
	}
	_ = json.NewEncoder(w).Encode(Object{"TaskState": state, "TaskStatus": "OK"})
}

func (b *BMC) isBusy() bool {
	for _, polls := range b.tasks {
		if polls > 0 {
			return true
		}
	}
	return false
}
