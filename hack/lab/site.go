//go:build linux

package lab

import (
	"cmp"
	"crypto/ed25519"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/authn"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/ssh"

	"github.com/bareboot/bareboot/internal/format/releasesig"
	"github.com/bareboot/bareboot/internal/testutil/bundletest"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
	"github.com/bareboot/bareboot/internal/testutil/testca"
)

// site holds the services on the gateway.
type site struct {
	// RegistryIsDown makes the registry respond with 503.
	RegistryIsDown atomic.Bool

	dnsmasq    *exec.Cmd
	registry   *http.Server
	releaseKey *bundletest.Key
	ca         *testca.CA
	sshKey     ssh.Signer
	pushed     releasetest.Pushed
}

// SSHKeyFile returns the path of the key that the hosts authorize.
func (l *Lab) SSHKeyFile() string { return filepath.Join(l.Dir, "id_ed25519") }

func (l *Lab) startSite() error {
	_, key, _ := ed25519.GenerateKey(nil)
	l.sshKey, _ = ssh.NewSignerFromKey(key)
	block, _ := ssh.MarshalPrivateKey(key, "")
	l.ca, l.releaseKey = testca.New(), bundletest.NewKey()
	blobs := filepath.Join(l.Dir, "registry")
	keyErr := os.WriteFile(l.SSHKeyFile(), pem.EncodeToMemory(block), 0o600)
	publicErr := os.WriteFile(l.SSHKeyFile()+".pub", ssh.MarshalAuthorizedKey(l.sshKey.PublicKey()), 0o644)
	if err := errors.Join(keyErr, publicErr, os.Mkdir(blobs, 0o700)); err != nil {
		return err
	}
	listener, err := tls.Listen("tcp", ":443", &tls.Config{Certificates: []tls.Certificate{l.ca.Server(Registry)}})
	if err != nil {
		return err
	}
	registry := releasetest.WithLogin(releasetest.NewRegistry(blobs), "user", "password")
	l.registry = serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if l.RegistryIsDown.Load() {
			http.Error(w, "the lab took the registry down", http.StatusServiceUnavailable)
			return
		}
		if name, isSignature := strings.CutPrefix(r.URL.Path, signatureStore); !isSignature {
			registry.ServeHTTP(w, r)
		} else if name == releasesig.Path(l.pushed.Digest, 1) {
			_, _ = w.Write(l.releaseKey.Sign(l.pushed.Digest))
		} else {
			http.NotFound(w, r)
		}
	}))
	if l.Release != "" {
		return startProxy()
	}
	return l.pushRelease()
}

func serve(listener net.Listener, handler http.Handler) *http.Server {
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}
	go func() { _ = server.Serve(listener) }()
	return server
}

func (l *Lab) version() string { return cmp.Or(l.Version, "4.20.0") }

func (l *Lab) pushRelease() error {
	version := l.version()
	// Both images share one layer, so that a guest under emulation unpacks it once.
	files := []releasetest.File{
		{Path: "standin", From: program("standin")}, {Path: "standin-version", Text: version},
		{Path: "etc/passwd", Text: "root:x:0:0::/:\npostgres:x:26:26::/:\n"},
	}
	links := []string{"assisted-service", "usr/local/bin/agent-installer-client", "usr/bin/agent", "bin/bash", "bin/cp"}
	for _, name := range links {
		files = append(files, releasetest.File{Path: name, Link: "/standin"})
	}
	components := map[string]v1.Image{}
	for tag, command := range map[string]string{
		"agent-installer-api-server": "/assisted-service",
		"agent-installer-node-agent": "/usr/bin/agent",
	} {
		image, err := releasetest.Image("amd64", v1.Config{Cmd: []string{command}, Env: []string{"PATH=/bin"}}, files)
		if err != nil {
			return err
		}
		components[tag] = image
	}
	if l.Images != "" {
		archives, _ := filepath.Glob(filepath.Join(l.Images, "*.tar"))
		if len(archives) == 0 {
			return errors.New(l.Images + " contains no <tag>.tar files")
		}
		for _, path := range archives {
			image, err := tarball.ImageFromPath(path, nil)
			if err != nil {
				return err
			}
			components[strings.TrimSuffix(filepath.Base(path), ".tar")] = image
		}
	}
	resolves := func() bool {
		_, err := net.LookupHost(Registry)
		return err == nil
	}
	if err := poll(l.ctx, "DNS", resolves); err != nil {
		return err
	}
	var err error
	l.pushed, err = releasetest.Release{
		Version: version, ISOs: map[string]string{"x86_64": l.BaseISO}, Components: components, Mirrored: true,
		Remote: []remote.Option{
			remote.WithAuth(&authn.Basic{Username: "user", Password: "password"}),
			remote.WithTransport(&http.Transport{TLSClientConfig: &tls.Config{RootCAs: l.ca.Pool()}}),
		},
	}.Push(Registry)
	return err
}
