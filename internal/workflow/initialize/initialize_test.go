package initialize_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/initialize"
	"github.com/bareboot/bareboot/pkg/config"
)

const (
	sshKey     = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIMQ78IsGLfAZlGC5WX+Ur+i9XDNDzaAAhFPvmYpI/o2f test"
	auth       = "bWU6c2VjcmV0dG9rZW4="
	pullSecret = `{"auths": {"quay.io": {"auth": "` + auth + `"}}}`
)

// project has its inputs apart from the directory that is written.
type project struct {
	t           *testing.T
	inputs, dir string
	options     workflow.Options
	request     initialize.Request
	log         sitetest.Log
}

func newProject(t *testing.T, sheet string) *project {
	p := &project{t: t, inputs: t.TempDir(), dir: filepath.Join(t.TempDir(), "site")}
	p.options.Release = "4.20.2"
	p.request = initialize.Request{Name: "ocp", Domain: "example.com", PullSecretFile: p.input("secret", pullSecret), SSHKeyFile: p.input("key", sshKey)}
	p.request.Gateway, p.request.DNS = "192.0.2.1", []string{"192.0.2.2"}
	p.request.Sheet = p.setSheet(sheet)
	return p
}

func (p *project) input(name, text string) string {
	path := filepath.Join(p.inputs, name)
	require.NoError(p.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// setSheet takes rows with | between them. Each gets a hostname and a MAC in front.
func (p *project) setSheet(text string) string {
	lines := strings.Split(text, "|")
	lines[0] = "hostname,mac," + lines[0]
	for i := 1; i < len(lines); i++ {
		lines[i] = fmt.Sprintf("h%d,52540000%04[1]x,%s", i, lines[i])
	}
	return p.input("hosts.csv", strings.Join(lines, "\n"))
}

func (p *project) withVIPs() *project {
	p.request.APIVIPs, p.request.IngressVIPs = []string{"192.0.2.5"}, []string{"192.0.2.6"}
	return p
}

func (p *project) run() (initialize.Result, error) {
	p.options.Dir, p.options.Logger = p.dir, p.log.Logger()
	return initialize.Run(p.t.Context(), p.options, p.request)
}

// mustRun leaves the next run without options.
func (p *project) mustRun() initialize.Result {
	p.t.Helper()
	result, err := p.run()
	require.NoError(p.t, err)
	p.options, p.request = workflow.Options{}, initialize.Request{}
	return result
}

func (p *project) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(p.dir, name))
	return string(text)
}

func (p *project) add(name, text string) {
	require.NoError(p.t, os.MkdirAll(filepath.Dir(filepath.Join(p.dir, name)), 0o755))
	require.NoError(p.t, os.WriteFile(filepath.Join(p.dir, name), []byte(p.read(name)+text), 0o600))
}

// load requires that validation has nothing to say.
func (p *project) load(cluster string) *config.Config {
	p.t.Helper()
	found, err := workflow.Validate(workflow.Options{Dir: filepath.Join(p.dir, cluster)})
	require.NoError(p.t, err)
	require.Empty(p.t, found)
	return config.Load(filepath.Join(p.dir, cluster), config.Sources{})
}

func outcomes(result initialize.Result) (list []string) {
	for _, cluster := range result.Clusters {
		list = append(list, cluster.Name+" "+string(cluster.Outcome))
	}
	return list
}

const (
	threeHosts = "ip|192.0.2.20/24|192.0.2.21/24|192.0.2.22/24"
	twoSubnets = "role,ip,gateway|worker,198.51.100.9/25,198.51.100.1|,192.0.2.20/24,|,192.0.2.21/24,|,192.0.2.22/24,"
)

func TestBehindALoadBalancerTheMachineNetworkIsTheRendezvousHosts(t *testing.T) {
	p := newProject(t, twoSubnets)
	p.request.Platform = "none"
	p.mustRun()
	assert.Equal(t, []config.MachineNetwork{{CIDR: "192.0.2.0/24"}}, config.Load(p.dir, config.Sources{}).Install.Networking.MachineNetwork)
}

func TestTheClusterFollowsFromTheHosts(t *testing.T) {
	for _, test := range []struct {
		name, sheet, platform string
		hasVIPs               bool
		roles, want           string
	}{
		{name: "one host", sheet: "ip|192.0.2.20/26", roles: "master", want: "none 1+0 [{192.0.2.0/26}] 192.0.2.20"},
		{name: "three", sheet: threeHosts, hasVIPs: true, roles: "master master master", want: "baremetal 3+0 [{192.0.2.0/24}] 192.0.2.20"},
		{name: "a load balancer", sheet: threeHosts, platform: "none", roles: "master master master", want: "none 3+0 [{192.0.2.0/24}] 192.0.2.20"},
		{
			name: "workers", sheet: "role,ip|worker,192.0.2.9/24|,192.0.2.20/24|,192.0.2.21/24|,192.0.2.22/24|,192.0.2.23/24", hasVIPs: true,
			roles: "worker master master master worker", want: "baremetal 3+2 [{192.0.2.0/24}] 192.0.2.20",
		},
		{
			name: "an arbiter", sheet: "role,ip|arbiter,192.0.2.20/24|,192.0.2.21/24|,192.0.2.22/24", hasVIPs: true,
			roles: "arbiter master master", want: "baremetal 2+0 [{192.0.2.0/24}] 192.0.2.21",
		},
		{name: "DHCP", sheet: "rendezvousIP,netmask|192.0.2.77,255.255.255.192", roles: "master", want: "none 1+0 [{192.0.2.64/26}] 192.0.2.77"},
		{
			name: "dual stack", sheet: "IPv6,IPv6 Gateway,IPv4|2001:db8::20/64,fe80::1,192.0.2.20/24",
			roles: "master", want: "none 1+0 [{192.0.2.0/24} {2001:db8::/64}] 192.0.2.20",
		},
		{name: "IPv6", sheet: "ip,gateway,dns|fd01::20/64,fd01::1,fd01::2", roles: "master", want: "none 1+0 [{fd01::/64}] fd01::20"},
		{name: "in the pods' default network", sheet: "ip,gateway|10.129.0.9/24,10.129.0.1", roles: "master", want: "none 1+0 [{10.129.0.0/24}] 10.129.0.9"},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := newProject(t, test.sheet)
			if p.request.Platform = test.platform; test.hasVIPs {
				p.withVIPs()
			}
			p.mustRun()
			loaded := p.load("")
			var roles []string
			for _, host := range loaded.Hosts {
				roles = append(roles, host.Role)
			}
			assert.Equal(t, test.roles, strings.Join(roles, " "))
			install := loaded.Install
			assert.Equal(t, test.want, fmt.Sprintf("%s %d+%d %v %s",
				install.Platform.Name(), install.ControlPlane.Count(), install.Workers(), install.Networking.MachineNetwork, loaded.Agent.RendezvousIP))
		})
	}
}

func TestProblemsNameTheCellOrTheOption(t *testing.T) {
	const two = "cluster,ip|a,192.0.2.20/24|a,192.0.2.21/24|a,192.0.2.22/24|b,192.0.2.30/24|b,192.0.2.31/24|b,192.0.2.32/24"
	for _, test := range []struct {
		sheet  string
		change func(*project)
		want   string
	}{
		{sheet: "ip|192.0.2.20/24|192.0.2.21/24", want: ":2: error: role: no cluster can have this row's mix of hosts: masters 2,"},
		{sheet: "Role,ip|master,192.0.2.20/24|worker,192.0.2.21/24", want: ":2: error: Role: no cluster can have"},
		{sheet: "Site,ip|../up,192.0.2.20/24", want: ":2: error: Site: invalid name of a cluster"},
		{sheet: "ip|198.51.100.9/24", want: ":2: error: Discover.Gateway: the gateway 192.0.2.1 is not in the host's subnet"},
		{sheet: "ip,mask|192.0.2.20,24|192.0.2.21,25|192.0.2.22,24", want: ":3: error: mask: the host's subnet 192.0.2.0/25 overlaps"},
		{sheet: "IPv4,IPv6|192.0.2.20/24,fd00::2/64|192.0.2.21/24,|192.0.2.22/24,fd00::4/64", want: ":3: error: IPv6: the host has other IP families"},
		{sheet: twoSubnets, want: ":3: error: ip: the host's subnet 192.0.2.0/24 is not that of line 2"},
		{sheet: "ip,Rendezvous IP|192.0.2.20/24,198.51.100.9", want: ":2: error: Rendezvous IP: 198.51.100.9 is in no known subnet"},
		{sheet: "cluster,ip,Prefix|a,192.0.2.20,24|b,192.0.2.21,", want: ":3: error: Prefix: a value is required"},
		{sheet: "ip,API VIP|192.0.2.20/24,192.0.2.5", want: ":2: error: API VIP: a single node, and a cluster on platform none, has no VIPs"},
		{sheet: two, change: func(p *project) { p.withVIPs() }, want: ":5: error: apiVIP: this row's cluster needs an address of its own"},
		{sheet: "cluster,ip,Boot Disk|a,192.0.2.20/24,|b,192.0.2.21/24,/dev/sda1", want: `:3: error: Boot Disk: "/dev/sda1" is a partition`},
		{sheet: "ip,mtu|192.0.2.20/24,1500", change: func(p *project) { p.request.Domain = "a_b" }, want: `error: Init.Domain: "a_b" is not a DNS name`},
		{sheet: "ip|192.0.2.20/24", change: func(p *project) { p.input("key", "nonsense") }, want: "error: Init.SSHKey: entry 1 is not an SSH public key"},
		{sheet: "ip|192.0.2.20/24", change: func(p *project) { p.input("key", "-----BEGIN OPENSSH PRIVATE KEY-----") }, want: "is a private key"},
		{
			sheet:  "role,ip|arbiter,192.0.2.20/24|,192.0.2.21/24|,192.0.2.22/24",
			change: func(p *project) { p.withVIPs().options.Release = "4.16.3" }, want: ":2: error: role: ",
		},
	} {
		t.Run(test.want, func(t *testing.T) {
			p := newProject(t, test.sheet)
			if test.change != nil {
				test.change(p)
			}
			_, err := p.run()
			assert.ErrorContains(t, err, test.want)
			assert.NoDirExists(t, p.dir)
		})
	}
}

func TestGuessesAreNamed(t *testing.T) {
	confirm := strings.Join(newProject(t, threeHosts+"|").withVIPs().mustRun().Confirm, "\n")
	assert.Contains(t, confirm, "confirm that h1, h2, h3 are masters")
	assert.Contains(t, confirm, ":5: h4 has no address, unlike others of its cluster")
	confirm = strings.Join(newProject(t, "cluster,ip|a,192.0.2.20/24|b,192.0.2.20/24").mustRun().Confirm, "\n")
	assert.Contains(t, confirm, "a and b both use 192.0.2.20")
}

func TestAllThatIsMissingIsNamedAtOnce(t *testing.T) {
	p := newProject(t, "ip|192.0.2.20|192.0.2.21|192.0.2.22")
	sheet := p.request.Sheet
	p.options, p.request = workflow.Options{Release: "4.20-okd"}, initialize.Request{}
	p.request.Sheet = sheet
	_, err := p.run()
	var missing *initialize.MissingError
	require.ErrorAs(t, err, &missing)
	assert.ElementsMatch(t, []option.Name{
		option.ClusterName, option.Domain, option.SSHKey, option.PrefixLength, option.Gateway, option.DNS, option.APIVIPs, option.IngressVIPs,
	}, missing.Options)
}

func TestASecondRunNeedsNoOptions(t *testing.T) {
	p := newProject(t, threeHosts).withVIPs()
	p.request.VLAN = 7
	assert.Equal(t, []string{"ocp created"}, outcomes(p.mustRun()))
	require.NoError(t, os.Remove(filepath.Join(p.inputs, "secret")))
	again := p.mustRun()
	assert.Equal(t, []string{"ocp unchanged"}, outcomes(again))
	assert.Empty(t, again.Files)

	p.setSheet(threeHosts + "|192.0.2.23/24")
	assert.Equal(t, []string{"ocp updated"}, outcomes(p.mustRun()))
	assert.Equal(t, 1, p.load("").Install.Workers())
	assert.Contains(t, p.read(config.InstallConfigFile), auth)
	assert.NotContains(t, p.read(assetdir.OriginFile), auth)
	assert.Contains(t, p.read(".gitignore"), "/install-config.yaml\n")

	assert.Contains(t, p.read(config.AgentConfigFile), "eth0.7")
	p.request.IsGiven = func(name option.Name) bool { return name == option.VLAN }
	p.mustRun()
	assert.NotContains(t, p.read(config.AgentConfigFile), "eth0.7")
}

func TestFilesOfTheUserAreNeverReplacedUnasked(t *testing.T) {
	p := newProject(t, "cluster,ip|a,192.0.2.20/24|b,192.0.2.21/24|c,192.0.2.22/24")
	p.add("c/install-config.yaml", "mine")
	_, err := p.run()
	require.ErrorContains(t, err, "install-config.yaml exists, so nothing was written")
	assert.NoDirExists(t, filepath.Join(p.dir, "a"))
	require.NoError(t, os.RemoveAll(filepath.Join(p.dir, "c")))
	p.mustRun()
	assert.Contains(t, string(p.load("b").Install.PullSecret), auth)
	assert.NotContains(t, p.read("b/install-config.yaml"), auth)

	p.add("a/agent-config.yaml", "# mine\n")
	p.setSheet("cluster,ip|a,192.0.2.30/24|b,192.0.2.31/24")
	for range 2 {
		result := p.mustRun()
		assert.Equal(t, []string{filepath.Join(p.dir, "a", "agent-config.yaml")}, result.Edited)
		assert.Equal(t, []string{filepath.Join(p.dir, "c")}, result.Dropped)
		assert.Equal(t, []string{"192.0.2.20", "192.0.2.31", "192.0.2.22"},
			[]string{p.load("a").Agent.RendezvousIP, p.load("b").Agent.RendezvousIP, p.load("c").Agent.RendezvousIP})
	}
	p.request.Force = true
	edited, forced := p.read("a/agent-config.yaml"), p.mustRun()
	assert.Equal(t, []string{"a updated", "b unchanged"}, outcomes(forced))
	require.Len(t, forced.Replaced, 1)
	backup, _ := os.ReadFile(forced.Replaced[0].Backup)
	assert.Equal(t, edited, string(backup))
	assert.Contains(t, p.log.String(), "agent-config.yaml had your changes, which are now in")
	assert.Equal(t, "192.0.2.30", p.load("a").Agent.RendezvousIP)

	p.setSheet("ip|192.0.2.30/24")
	_, err = p.run()
	assert.ErrorContains(t, err, "holds a directory for each cluster")
}

func TestABootedClusterIsHeld(t *testing.T) {
	p := newProject(t, "cluster,ip|a,192.0.2.20/24|b,192.0.2.21/24")
	p.mustRun()
	require.NoError(t, assetdir.Update(t.Context(), filepath.Join(p.dir, "a"), func(state *assetdir.State) error {
		state.Rollout.Image = "booted"
		return nil
	}))
	p.setSheet("cluster,ip|a,192.0.2.30/24|b,192.0.2.31/24")
	assert.Equal(t, []string{"a held", "b updated"}, outcomes(p.mustRun()))
	assert.Equal(t, "192.0.2.20", p.load("a").Agent.RendezvousIP)

	p.options.Release = "4.21.1"
	_, err := p.run()
	require.ErrorContains(t, err, "the hosts of a were booted for release 4.20.2")
	p.add("a/bareboot.yaml", "release: 4.20.2\n")
	p.mustRun()
	assert.Equal(t, []string{"4.20.2", "4.21.1"}, []string{p.load("a").Settings.Release, p.load("b").Settings.Release})

	// Neither option does the other's job.
	p.request.Force = true
	assert.Equal(t, []string{"a held", "b unchanged"}, outcomes(p.mustRun()))
	assert.Contains(t, p.log.String(), option.UpdateBooted.Is("a"))
	p.request.UpdateBooted = []string{"c"}
	_, err = p.run()
	require.ErrorContains(t, err, "names no cluster of the sheet")
	edited := []string{"bareboot.yaml", "a/bareboot.yaml", "b/agent-config.yaml"}
	for _, name := range edited {
		p.add(name, "# mine\n")
	}
	p.request.UpdateBooted = []string{"a"}
	assert.Equal(t, []string{"a updated", "b unchanged"}, outcomes(p.mustRun()))
	assert.Equal(t, "192.0.2.30", p.load("a").Agent.RendezvousIP)
	for _, name := range edited {
		assert.Contains(t, p.read(name), "# mine")
	}
}

func TestABMCIsReadOnce(t *testing.T) {
	var requests atomic.Int32
	bmc := bmctest.Plain("SN", "52:54:00:00:00:09")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		bmc.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p := newProject(t, "")
	row := "hostname,bmc,user,password,ip\nsno," + server.URL + "," + bmctest.Username + "," + bmctest.Password
	p.input("hosts.csv", row+",192.0.2.20/24")
	p.mustRun()
	assert.Empty(t, bmc.State().Changes)
	assert.NotContains(t, p.read(assetdir.OriginFile), bmctest.Password)

	requests.Store(0)
	p.input("hosts.csv", row+",192.0.2.21/24")
	assert.Equal(t, []string{filepath.Join(p.dir, config.AgentConfigFile)}, p.mustRun().Files)
	assert.Equal(t, "firstSN", p.load("").Hosts[0].RootDeviceHints.SerialNumber)
	assert.Zero(t, requests.Load())

	p.request.Rediscover = true
	assert.Empty(t, p.mustRun().Files)
	assert.NotZero(t, requests.Load())

	p.input("hosts.csv", "cluster,hostname,bmc,user,password,ip"+
		fmt.Sprintf("\na,sno,%[1]s,%[2]s,%[3]s,192.0.2.20/24\nb,sno,%[1]s%[4]s,%[2]s,%[3]s,192.0.2.21/24",
			server.URL, bmctest.Username, bmctest.Password, bmctest.SystemPath))
	other := newProject(t, "")
	other.request.Sheet = filepath.Join(p.inputs, "hosts.csv")
	_, err := other.run()
	assert.ErrorContains(t, err, ":3: error: bmc: this is the server of line 2")
}
