package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bareboot/bareboot/internal/client/redfish"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/status"
)

const (
	tick     = 20 * time.Second
	imageURL = "http://192.0.2.1/x/agent.iso"
)

// stage is what a simulated server does. The stages from live to shuttingDown read the image.
type stage int

const (
	poweredOff stage = iota
	inFirmware
	live
	installing
	writing
	written
	announced
	shuttingDown
	onDisk
)

type server struct {
	serial   string
	macs     []string
	stage    stage
	age      int
	image    string
	isArmed  bool
	hasDisk  bool
	lastRead time.Time
	checkIns int
	// reported is the service's last report of it, which survives a restart.
	reported assetdir.HostState

	ignoresOnce, triesCDFirst bool
	// shutdownTicks is how much longer than usual its shutdown takes.
	shutdownTicks int
	// failing has the BMC calls that fail. Those in lost take effect first.
	failing, lost map[string]bool
	hang          chan struct{}

	arms, writes, powerOffs int
}

func (s *server) become(stage stage) { s.stage, s.age = stage, 0 }
func (s *server) readsImage() bool   { return s.stage >= live && s.stage <= shuttingDown }

// world is a rack with the real installer's timing, and an asset directory. The first server is the rendezvous host.
type world struct {
	sync.Mutex
	ticks     atomic.Int64
	servers   []*server
	hosts     []*Target
	installs  int
	hasBegun  bool
	answers   []Answer
	harm      []string
	saved     []byte
	owner     string
	isFull    bool
	isMoved   bool
	savesLeft int
	reads     int
}

func newWorld(count int) *world {
	w := &world{saved: []byte("{}"), owner: "identity", savesLeft: -1}
	for i := range count {
		s := &server{serial: fmt.Sprint("SN", i), failing: map[string]bool{}, lost: map[string]bool{}}
		for port := range 3 {
			s.macs = append(s.macs, fmt.Sprintf("52:54:00:00:%02x:%02x", i, port))
		}
		w.servers = append(w.servers, s)
		w.hosts = append(w.hosts, &Target{HostID: assetdir.HostID{Name: fmt.Sprint("host-", i), MACs: slices.Clone(s.macs[:2])}, BMC: s.serial, IsListed: true})
	}
	return w
}

func (w *world) now() time.Time { return epoch.Add(time.Duration(w.ticks.Load()) * tick) }

func (w *world) serverOf(h *Target) *server {
	return w.servers[slices.IndexFunc(w.servers, func(s *server) bool { return s.serial == h.BMC })]
}

func (w *world) step() {
	w.Lock()
	defer w.Unlock()
	w.ticks.Add(1)
	isReady := !slices.ContainsFunc(w.servers, func(s *server) bool { return s.stage != live || s.age < 10 })
	for _, s := range w.servers {
		s.age++
		if s.readsImage() {
			s.lastRead = w.now()
		}
		w.stepServer(s, isReady)
		if s.readsImage() && w.servers[0].readsImage() {
			s.checkIns++
			s.reported = w.report(s)
		}
	}
}

func (w *world) stepServer(s *server, isReady bool) {
	isRendezvous, isSingle := s == w.servers[0], len(w.servers) == 1
	areOthersUp := !slices.ContainsFunc(w.servers[1:], func(s *server) bool { return s.stage != onDisk })
	switch {
	case s.stage == inFirmware && s.age >= 3:
		w.boot(s)
	case s.stage == live && isReady:
		w.hasBegun = true
		s.become(installing)
	case s.stage == installing && s.age >= 6:
		s.writes++
		s.become(writing)
	case s.stage == writing && s.age >= 4:
		s.hasDisk = true
		s.become(written)
	case s.stage == written && isSingle, s.stage == announced && s.age >= 3:
		s.become(shuttingDown)
	case s.stage == written && (!isRendezvous || areOthersUp):
		s.become(announced)
	case s.stage == shuttingDown && s.age >= 3+s.shutdownTicks:
		s.become(inFirmware)
	}
}

func (w *world) boot(s *server) {
	bootsImage := s.image != "" && (s.isArmed || s.triesCDFirst)
	s.isArmed = s.isArmed && s.ignoresOnce
	switch {
	case !bootsImage:
		s.become(onDisk)
		if s.hasDisk {
			s.reported = assetdir.Rebooted
		}
	case s == w.servers[0]:
		w.installs++
		for _, each := range w.servers {
			each.reported = assetdir.Untouched
		}
		fallthrough
	default:
		s.become(live)
	}
}

func (w *world) report(s *server) assetdir.HostState {
	if s.stage == live && s.reported == assetdir.Rebooting || s.reported == assetdir.BootedAgain {
		return assetdir.BootedAgain
	}
	switch s.stage {
	case live:
		return assetdir.Registered
	case installing:
		return assetdir.Installing
	case writing:
		return assetdir.Writing
	case written:
		return assetdir.Written
	}
	return assetdir.Rebooting
}

func (w *world) isServiceUp() bool {
	return w.servers[0].readsImage() && w.servers[0].stage != shuttingDown
}

func (w *world) isInstalled() bool {
	return !slices.ContainsFunc(w.servers, func(s *server) bool { return s.stage != onDisk || !s.hasDisk })
}

// poll returns a snapshot, which does not change with the world.
func (w *world) poll() (Site, Observer) {
	w.Lock()
	defer w.Unlock()
	site, byMAC := Site{Phase: status.Unreachable, Answers: w.answers}, map[string]Observation{}
	switch {
	case w.isInstalled():
		site.Phase = status.Installed
	case w.isServiceUp() && w.servers[0].stage > live:
		site.Phase = status.Installing
	case w.isServiceUp():
		site.Phase = status.Waiting
	}
	for i, s := range w.servers {
		o := Observation{RunsService: i == 0, RebootsAtOnce: len(w.servers) == 1, HasJoined: s.stage == onDisk && s.hasDisk && s.age > 8}
		if w.isServiceUp() {
			o.Service, o.InstallID, o.Reported, o.CheckIn = ServiceUp, fmt.Sprint(w.installs), s.reported, fmt.Sprint(s.checkIns)
		}
		for _, mac := range s.macs {
			byMAC[mac] = o
		}
	}
	return site, func(host assetdir.HostID) Observation { return byMAC[host.MACs[0]] }
}

// run is one bareboot process. It is also that process's store.
type run struct {
	*Rollout
	world *world
	// callsLeft counts down to a kill, after which nothing that the process does has any effect. It is negative for never.
	callsLeft int
}

var errKilled, errFault = errors.New("killed"), errors.New("fault")

func (w *world) start() *run {
	r := &run{world: w, callsLeft: -1}
	config := Config{
		Store: store{r}, Cluster: assetdir.Cluster{Name: "a.example.com"}, Logger: slog.New(slog.DiscardHandler),
		Now: w.now, LastRead: func(h *Target) time.Time { return w.serverOf(h).lastRead },
		Survey: func(context.Context, assetdir.State) (Site, Observer, error) {
			site, observe := w.poll()
			return site, observe, nil
		},
	}
	for _, listed := range w.hosts {
		h := *listed
		s := w.serverOf(&h)
		h.Connect = func(_ context.Context, use func(Controller) error) error { return use(controller{r, s}) }
		config.Targets = append(config.Targets, &h)
	}
	r.Rollout, _ = Open(config)
	return r
}

// call does one thing to the world, unless the process is dead.
func (r *run) call(effect func() error) error {
	r.world.Lock()
	defer r.world.Unlock()
	if r.callsLeft == 0 {
		return errKilled
	}
	r.callsLeft--
	return effect()
}

// boot runs a command that boots all hosts, and returns its batch.
func (r *run) boot(change Change, hosts ...*Target) *Batch {
	if len(hosts) == 0 {
		hosts = r.Targets
	}
	batch, _ := r.Check(context.Background(), change, hosts)
	_ = r.Launch(context.Background(), batch, Image{URL: imageURL}, func() {})
	return batch
}

// follow lets time pass, with a poll at each tick.
func (r *run) follow(ticks int) {
	for range ticks {
		r.world.step()
		_, observe := r.world.poll()
		r.Observe(context.Background(), observe)
		r.work.Wait()
	}
}

type store struct{ *run }

func (s store) Rollout(state *assetdir.State) *assetdir.Rollout { return &state.Rollout }
func (s store) Owner(state assetdir.State) string               { return state.BaseISO.Release }
func (s store) LockHost(context.Context, string) func()         { return func() {} }

func (s store) load() (state assetdir.State) {
	if !s.world.isMoved {
		_ = json.Unmarshal(s.world.saved, &state)
		state.BaseISO.Release = s.world.owner
	}
	return state
}

func (s store) Read() (assetdir.State, error) {
	s.world.Lock()
	defer s.world.Unlock()
	s.world.reads++
	return s.load(), nil
}

func (s store) Update(_ context.Context, change func(*assetdir.State) error) error {
	return s.call(func() (err error) {
		state := s.load()
		if err := change(&state); err != nil {
			return err
		}
		if s.world.isFull || s.world.savesLeft == 0 {
			return errFault
		}
		s.world.savesLeft--
		s.world.saved, err = json.Marshal(state)
		return err
	})
}

type controller struct {
	run *run
	*server
}

func (c controller) write(name string, effect func()) error {
	if c.hang != nil {
		<-c.hang
	}
	return c.run.call(func() error {
		if !c.failing[name] {
			effect()
		}
		if c.failing[name] || c.lost[name] {
			return errFault
		}
		return nil
	})
}

func (c controller) harm(what string) {
	c.run.world.harm = append(c.run.world.harm, c.serial+": "+what)
}

func (controller) Storage(context.Context) (redfish.Storage, error) { return redfish.Storage{}, nil }

func (c controller) Facts() redfish.Facts {
	c.run.world.Lock()
	defer c.run.world.Unlock()
	if c.stage == poweredOff {
		return redfish.Facts{Serial: c.serial, Power: redfish.Off}
	}
	return redfish.Facts{Serial: c.serial, Power: redfish.On}
}

func (c controller) Verify(ctx context.Context, macs []string) (redfish.Proof, error) {
	mac, err := c.Identify(ctx, macs)
	return redfish.Proof{MAC: mac}, err
}

func (c controller) Identify(_ context.Context, macs []string) (mac string, err error) {
	err = c.run.call(func() error {
		i := slices.IndexFunc(macs, func(mac string) bool { return slices.Contains(c.macs, mac) })
		switch {
		case c.failing["Identify"]:
			return errFault
		case i < 0:
			return redfish.ErrWrongServer
		}
		mac = macs[i]
		return nil
	})
	return mac, err
}

func (c controller) Images(context.Context) ([]string, error) { return nil, nil }

func (c controller) HasBooted(_ context.Context, image string) (hasBooted bool, err error) {
	err = c.run.call(func() error {
		hasBooted = c.stage != poweredOff || c.image == image && !c.isArmed
		return nil
	})
	return hasBooted, err
}

func (c controller) Arm(ctx context.Context, image string) error {
	if err := c.SetPower(ctx, redfish.Off); err != nil {
		return err
	}
	return c.write("Arm", func() {
		if c.run.world.hasBegun {
			c.harm("armed after the install began")
		}
		c.image, c.isArmed = image, true
		c.arms++
	})
}

func (c controller) SetPower(_ context.Context, state string) error {
	return c.write(state, func() {
		switch {
		case state == redfish.On && c.stage == poweredOff:
			c.become(inFirmware)
		case state == redfish.Off && c.stage != poweredOff:
			c.powerOffs++
			if c.stage > live && (c.stage != onDisk || c.hasDisk) {
				c.harm("powered off during or after its install")
			}
			c.become(poweredOff)
		}
	})
}

func (c controller) Eject(_ context.Context, images ...string) (found bool, err error) {
	err = c.write("Eject", func() {
		found = c.image != "" && (len(images) == 0 || slices.Contains(images, c.image))
		if found && c.readsImage() && (c.stage != live || !c.hasDisk) {
			c.harm("ejected while it reads the image")
		}
		if found {
			c.image = ""
		}
	})
	return found, err
}

func (c controller) EndOverride(context.Context) error {
	return c.write("EndOverride", func() {
		if c.stage == inFirmware && c.isArmed && !c.hasDisk {
			c.harm("disarmed before it booted the image")
		}
		c.isArmed = false
	})
}
