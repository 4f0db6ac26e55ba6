package siteserver

import (
	"context"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/server/ntpserver"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/internal/testutil/testenv"
	"github.com/bareboot/bareboot/internal/workflow"
)

func TestMain(m *testing.M) {
	sitetest.BlockNetwork()
	dnsPort, ntpPort, pollInterval = 15353, 15123, 10*time.Millisecond
	m.Run()
}

// address is this process's own, so that its fixed ports are free.
var address = fmt.Sprintf("127.115.%d.%d", os.Getpid()/250%250, os.Getpid()%250+1)

func newSite(t *testing.T) (workflow.Options, *sitetest.Log) {
	dir, log := t.TempDir(), &sitetest.Log{}
	require.NoError(t, os.CopyFS(filepath.Join(dir, "usb"), os.DirFS("../../store/bundle/testdata/format-1")))
	require.NoError(t, os.CopyFS(dir, sitetest.New(t).With("bareboot.yaml", "bundle: usb\nsiteServer: {address: "+address+"}")))
	return workflow.Options{Dir: dir, Logger: log.Logger()}, log
}

func startIn(t *testing.T, options workflow.Options) (*Server, error) {
	assets, err := workflow.Load(options)
	require.NoError(t, err)
	s, err := Start(t.Context(), assets)
	if err == nil {
		t.Cleanup(s.Close)
	}
	return s, err
}

func lookUp(name string) string {
	reply, err := dns.Exchange(new(dns.Msg).SetQuestion(name+".", dns.TypeA), fmt.Sprint(address, ":", dnsPort))
	if err != nil || len(reply.Answer) == 0 {
		return ""
	}
	return reply.Answer[0].(*dns.A).A.String()
}

func TestWhatAnswersAlreadyIsNotStartedAgain(t *testing.T) {
	options, log := newSite(t)
	first, err := startIn(t, options)
	require.NoError(t, err)
	assert.Equal(t, "registry, dns, ntp", first.Names())
	_, err = net.Dial("tcp", "127.115.251.1:5000")
	assert.Error(t, err, "it listens on its own address only")

	second, err := startIn(t, options)
	require.NoError(t, err)
	assert.Empty(t, second.Services)
	assert.ErrorContains(t, Serve(t.Context(), options, false, nil), "already answer")
	WarnIfSilent(t.Context(), first.assets)
	assert.NotContains(t, log.String(), "WARN")

	// Another directory's registry has another CA.
	other, _ := newSite(t)
	_, err = startIn(t, other)
	assert.ErrorContains(t, err, "TCP port 5000 of "+address+": another program has that port")

	first.Close()
	WarnIfSilent(t.Context(), first.assets)
	assert.Contains(t, log.String(), "The hosts need the site's registry, dns, ntp")
}

func TestAServiceIsTakenOverWhenItsProgramEnds(t *testing.T) {
	options, log := newSite(t)
	other, err := net.ListenPacket("udp", fmt.Sprint(address, ":", ntpPort))
	require.NoError(t, err)
	go func() { _ = ntpserver.Serve(other) }()
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		defer stop()
		assert.Eventually(t, func() bool { return strings.Contains(log.String(), "Took over the site's ntp") }, time.Minute, pollInterval)
		assert.True(t, ntpAnswers(ctx, netip.AddrPortFrom(netip.MustParseAddr(address), ntpPort)))
	}()
	require.NoError(t, Serve(ctx, options, false, func(s *Server) error {
		assert.Equal(t, "registry, dns", s.Names())
		return other.Close()
	}))
}

func TestATakenPortLeavesNothingRunning(t *testing.T) {
	options, _ := newSite(t)
	taken, err := net.Listen("tcp", fmt.Sprint(address, ":", dnsPort))
	require.NoError(t, err)
	_, err = startIn(t, options)
	assert.ErrorContains(t, err, "cannot serve dns on TCP port 15353")
	taken.Close()
	s, err := startIn(t, options)
	require.NoError(t, err)
	assert.Len(t, s.Services, 3)
}

func TestEachFailureToListenHasItsRemedy(t *testing.T) {
	service := Service{"dns", netip.MustParseAddrPort("192.0.2.2:53")}
	for cause, want := range map[error]string{
		syscall.EACCES: "setcap cap_net_bind_service", syscall.EADDRNOTAVAIL: "does not have that address", syscall.EADDRINUSE: "dnsmasq",
	} {
		assert.ErrorContains(t, explain(service, &listenError{"UDP", &net.OpError{Err: os.NewSyscallError("bind", cause)}}), want)
	}
}

func TestDNSFollowsTheFilesButNotTheirMistakes(t *testing.T) {
	options, log := newSite(t)
	_, err := startIn(t, options)
	require.NoError(t, err)
	assert.Equal(t, "127.0.113.5", lookUp("api.lab.example.com"))
	assert.Equal(t, address, lookUp("registry.lab.example.com"))

	nodes, _ := fs.ReadFile(sitetest.New(t).WithNodes(), "nodes-config.yaml")
	require.NoError(t, os.WriteFile(filepath.Join(options.Dir, "nodes-config.yaml"), nodes, 0o600))
	require.Eventually(t, func() bool { return lookUp("worker-0.lab.example.com") == "127.0.113.90" }, time.Minute, pollInterval)

	require.NoError(t, os.WriteFile(filepath.Join(options.Dir, "agent-config.yaml"), []byte("hosts: ["), 0o600))
	require.Eventually(t, func() bool { return strings.Contains(log.String(), "keeps its earlier records") }, time.Minute, pollInterval)
	assert.Equal(t, "127.0.113.20", lookUp("master-0.lab.example.com"))
}

func TestDigGetsAnAuthoritativeAnswerByUDPAndTCP(t *testing.T) {
	dig := testenv.Program(t, "dig")
	options, _ := newSite(t)
	_, err := startIn(t, options)
	require.NoError(t, err)
	for question, want := range map[string]string{
		"+notcp x.apps.lab.example.com": `flags: qr aa rd;(?s).*IN\s+A\s+127.0.113.6`,
		"+tcp -x 127.0.113.20":          `IN\s+PTR\s+master-0.lab.example.com.`,
		"none.lab.example.com":          `status: NXDOMAIN(?s).*IN\s+SOA`,
	} {
		output, err := exec.Command(dig, append([]string{"@" + address, "-p", fmt.Sprint(dnsPort)}, strings.Fields(question)...)...).Output()
		require.NoError(t, err)
		assert.Regexp(t, want, string(output))
	}
}

// Years later, a newer bareboot may find fault with the files, and the disk may have lost a blob.
func TestServingOutlastsOtherProblemsAndWritesNothing(t *testing.T) {
	options, log := newSite(t)
	_, err := Unit(t.Context(), options, func(string, string) []string { return nil })
	require.NoError(t, err)
	stored, _ := os.ReadFile(assetdir.Path(options.Dir, assetdir.RegistryFile))
	require.NotEmpty(t, stored)
	config := filepath.Join(options.Dir, "install-config.yaml")
	text, _ := os.ReadFile(config)
	require.NoError(t, os.WriteFile(config, append(text, "sshKey: junk\n"...), 0o600))
	blobs, _ := filepath.Glob(options.Dir + "/usb/blobs/sha256/*")
	require.NoError(t, os.Remove(blobs[0]))
	require.NoError(t, os.Remove(options.Dir+"/.bareboot/lock"))
	require.NoError(t, os.WriteFile(assetdir.Path(options.Dir, assetdir.StateFile), []byte("{"), 0o600))

	ctx, stop := context.WithCancel(t.Context())
	require.NoError(t, Serve(ctx, options, false, func(*Server) error { stop(); return nil }))
	assert.Contains(t, log.String(), "is incomplete")
	assert.NoFileExists(t, options.Dir+"/.bareboot/lock")

}

func TestAnAbsentBundleIsAnErrorOrIsWaitedFor(t *testing.T) {
	options, _ := newSite(t)
	require.NoError(t, os.Rename(options.Dir+"/usb", options.Dir+"/away"))
	assert.ErrorContains(t, Serve(t.Context(), options, false, nil), "there is no bundle")

	ctx, stop := context.WithCancel(t.Context())
	require.NoError(t, Serve(ctx, options, true, func(s *Server) error {
		defer stop()
		assert.Equal(t, "127.0.113.5", lookUp("api.lab.example.com"))
		spec, err := s.assets.Inputs.Spec()
		require.NoError(t, err)
		client, err := s.assets.NewClient(spec)
		require.NoError(t, err)
		require.NoError(t, os.Rename(options.Dir+"/away", options.Dir+"/usb"))
		_, err = client.NewSession().Manifest(ctx, address+":5000/openshift/release-images:4.20.2-x86_64")
		return err
	}))
}
