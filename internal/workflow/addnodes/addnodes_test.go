package addnodes

import (
	"context"
	"encoding/json"
	"errors"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/identity"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/internal/workflow/provision"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

const workerMAC, workerIP = "52:54:00:aa:09:00", "127.0.113.90"

// unresolvable has a label that is too long, so Go asks no DNS server for it.
var unresolvable = "api." + strings.Repeat("x", 64) + ".invalid"

func TestMain(m *testing.M) {
	sitetest.BlockNetwork()
	os.Setenv("NO_PROXY", unresolvable)
	m.Run()
}

func newRequest(t *testing.T, files sitetest.Files) (Request, *kubetest.Standin) {
	api, kubeconfig := kubetest.Start(t, kubetest.Running("lab.example.com", "4.20.2", sitetest.Release(t, "4.20.2").Image, sitetest.PullSecret)...)
	return Request{
		Options: workflow.Options{Dir: files.Dir(), CacheDir: t.TempDir()},
		Connect: func() (*kube.Client, error) { return kube.Open(kubeconfig) },
	}, api
}

func readState(t *testing.T, request Request) assetdir.State {
	state, err := assetdir.ReadState(request.Dir)
	require.NoError(t, err)
	return state
}

func readReport(t *testing.T, request Request) (stages []string, outcome result) {
	text, err := os.ReadFile(filepath.Join(request.Dir, "report.json"))
	require.NoError(t, err)
	var written report
	require.NoError(t, json.Unmarshal(text, &written))
	for _, stage := range written.Stages {
		stages = append(stages, stage.ID)
		assert.False(t, stage.End.Before(stage.Start), stage.ID)
	}
	return stages, *written.Result
}

func TestTokensAreKeptOnlyWhileTheyCanWork(t *testing.T) {
	now, release := time.Now(), sitetest.Release(t, "4.20.2").Version
	booted := assetdir.Rollout{Records: map[string]assetdir.Record{workerMAC: {URL: "url"}}}
	for name, test := range map[string]struct {
		left    time.Duration
		cluster string
		rollout assetdir.Rollout
		isKept  bool
	}{
		"fresh":              {25 * time.Hour, "id", assetdir.Rollout{}, true},
		"short of a day":     {23 * time.Hour, "id", assetdir.Rollout{}, false},
		"that, and in use":   {time.Minute, "id", booted, true},
		"expired":            {-time.Minute, "id", assetdir.Rollout{}, false},
		"expired and in use": {-time.Minute, "id", booted, false},
		"another cluster's":  {47 * time.Hour, "other", booted, false},
	} {
		tokens, err := identity.NewTokens("old", now.Add(test.left))
		require.NoError(t, err)
		nodes := assetdir.Nodes{ClusterID: test.cluster, InfraEnvID: "old", Tokens: tokens, Rollout: test.rollout}
		require.NoError(t, ensureTokens(&nodes, "id", release, now))
		assert.Equal(t, []bool{test.isKept, test.isKept}, []bool{nodes.Tokens == tokens, nodes.InfraEnvID == "old"}, name)
		if !test.isKept {
			assert.WithinDuration(t, now.Add(48*time.Hour), nodes.Tokens.Expiry, time.Second, name)
		}
	}
}

func TestCreateLeavesTheInstallAlone(t *testing.T) {
	t.Parallel()
	request, _ := newRequest(t, sitetest.New(t).WithNodes())
	paths, err := Create(t.Context(), request, Output{Name: "mine.iso", Report: true})
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Join(request.Dir, "mine.iso")}, paths)
	stages, outcome := readReport(t, request)
	assert.Equal(t, []string{"add-nodes-cluster-inspection", "create-manifest", "generate-iso"}, stages)
	assert.Zero(t, outcome)
	state := readState(t, request)
	assert.Nil(t, state.Identity)
	assert.Equal(t, "lab.example.com worker-0", state.Nodes.Cluster+" "+state.Nodes.Hosts[0].Name)
	assert.False(t, state.Nodes.IsFromFlags)

	for _, name := range []string{"mine.iso", "../outside.iso"} {
		_, err = Create(t.Context(), request, Output{Name: name})
		assert.ErrorContains(t, err, "exists already, or is outside")
	}

	request.Single = config.SingleNode{MACAddress: "52:54:00:aa:09:01", Hostname: "single"}
	paths, err = Create(t.Context(), request, Output{PXE: true})
	require.NoError(t, err)
	assert.Contains(t, paths, filepath.Join(request.Dir, "node.x86_64-initrd.img"))
	known, err := knownHosts(request.Options, readState(t, request).Nodes)
	require.NoError(t, err)
	assert.Equal(t, []assetdir.HostID{{Name: "single", MACs: []string{"52:54:00:aa:09:01"}}}, known)
}

func TestANodesNameOrAddressIsRefusedAndReported(t *testing.T) {
	t.Parallel()
	for _, node := range []kubetest.Object{kubetest.Node("worker-0", "worker", "127.0.113.91"), kubetest.Node("other", "worker", "::ffff:"+workerIP)} {
		request, api := newRequest(t, sitetest.New(t).WithNodes())
		require.NoError(t, api.Apply(node))
		_, err := Create(t.Context(), request, Output{DescribeError: func(error) string { return "first\nsecond" }})
		var invalid *config.Error
		require.ErrorAs(t, err, &invalid)
		assert.Equal(t, "node-exists", invalid.Diagnostics[0].Check)
		stages, outcome := readReport(t, request)
		assert.Len(t, stages, 1)
		assert.Equal(t, result{1, "first", "first\nsecond"}, outcome)
	}
}

func TestAHostIsBootedOnceAndEjectedWhenItHasJoined(t *testing.T) {
	t.Parallel()
	files := sitetest.New(t).WithNodes()
	rack := files.WithBMCs(workerMAC)
	request, api := newRequest(t, files)
	boot := provision.Options{Listen: "127.0.0.1:0", Confirm: func([]status.Server) error { return nil }}
	interrupted := func() {
		ctx, cancel := context.WithCancel(t.Context())
		boot.OnReport = func(status.Report, []status.Event) { cancel() }
		_, err := Boot(ctx, request, boot, false)
		require.ErrorIs(t, err, context.Canceled)
		boot.Listen, boot.OnReport = "", nil
	}
	interrupted()
	interrupted()
	assert.Equal(t, []int{1}, rack.Count(sitetest.Boots))

	_, err := Eject(t.Context(), request, boot, provision.Ejection{})
	require.NoError(t, err)
	interrupted()
	assert.Equal(t, []int{2}, rack.Count(sitetest.Boots), "an eject starts the host over")

	require.NoError(t, api.Apply(kubetest.Node("worker-0", "worker", workerIP)))
	report, err := Boot(t.Context(), request, boot, false)
	require.NoError(t, err)
	assert.Equal(t, status.Installed, report.Phase)
	assert.Equal(t, [][]int{{2}, {0}}, [][]int{rack.Count(sitetest.Boots), rack.Count(sitetest.Images)})

	report, err = Monitor(t.Context(), request, nil, false, func(monitor.Poll) error { return nil })
	require.NoError(t, err)
	assert.Equal(t, "worker-0 ready", report.Hosts[0].Name+" "+report.Hosts[0].Status)
}

func TestAHostThatCouldNotBeFollowedIsNotBooted(t *testing.T) {
	t.Parallel()
	boot := provision.Options{Confirm: func([]status.Server) error { return errors.New("asked") }}
	request, api := newRequest(t, sitetest.New(t).WithNodes())
	_, err := Boot(t.Context(), request, boot, false)
	require.ErrorIs(t, err, provision.ErrNoBMC)

	request.Single.MACAddress = workerMAC
	_, err = Boot(t.Context(), request, boot, false)
	require.ErrorContains(t, err, "neither a hostname nor a static address")

	api.Forbid("certificatesigningrequests")
	_, err = Boot(t.Context(), request, boot, false)
	require.ErrorIs(t, err, kube.ErrForbidden)
}

func TestAddressesChooseTheHostsToFollow(t *testing.T) {
	at := func(text string) []netip.Addr { return []netip.Addr{netip.MustParseAddr(text)} }
	static, dhcp := assetdir.HostID{Name: "static", Addresses: at("192.0.2.1")}, assetdir.HostID{Name: "dhcp"}
	for _, test := range []struct {
		addresses   []string
		known, want []assetdir.HostID
	}{
		{nil, []assetdir.HostID{static, dhcp}, []assetdir.HostID{static, dhcp}},
		{[]string{" 192.0.2.1", "192.0.2.2"}, []assetdir.HostID{static, dhcp}, []assetdir.HostID{static, {Addresses: at("192.0.2.2")}}},
		{[]string{"192.0.2.2"}, []assetdir.HostID{dhcp}, []assetdir.HostID{{Name: "dhcp", Addresses: at("192.0.2.2")}}},
	} {
		hosts, err := hostsAt(test.addresses, test.known)
		require.NoError(t, err)
		assert.Equal(t, test.want, hosts)
	}
	_, err := hostsAt([]string{"worker-0"}, nil)
	assert.ErrorContains(t, err, `invalid IP address "worker-0"`)
}

func TestTheAPIIsFoundWhereTheSitesOwnDNSHasIt(t *testing.T) {
	t.Parallel()
	_, kubeconfig := kubetest.Start(t, kubetest.Running("lab.example.com", "4.20.2", sitetest.Release(t, "4.20.2").Image, sitetest.PullSecret)...)
	direct, err := kube.Open(kubeconfig)
	require.NoError(t, err)
	server, err := url.Parse(direct.Server)
	require.NoError(t, err)
	overrides := &clientcmd.ConfigOverrides{}
	overrides.ClusterInfo.Server, overrides.ClusterInfo.TLSServerName = "https://"+unresolvable+":"+server.Port(), server.Hostname()
	create := func(files sitetest.Files) error {
		_, err := Create(t.Context(), Request{
			Options: workflow.Options{Dir: files.Dir(), CacheDir: t.TempDir()},
			Connect: func() (*kube.Client, error) {
				return kube.Connect(&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}, overrides)
			},
		}, Output{DescribeError: error.Error})
		return err
	}
	assert.ErrorContains(t, create(sitetest.New(t).WithNodes()), "DNS does not resolve")
	assert.NoError(t, create(sitetest.New(t).WithNodes().With(config.SettingsFile,
		"siteServer: {address: 127.0.113.1, services: [dns], loadBalancers: ["+server.Hostname()+"]}")))
}
