package gather

import (
	"cmp"
	"context"
	"net"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/internal/util/option"
)

// SSH says how to reach the hosts.
type SSH struct {
	// Keys lists private key files. Without any, the agent's keys and those in ~/.ssh are tried.
	Keys []string
	// AgentSocket is the path of an SSH agent's socket, or empty.
	AgentSocket string
	// Hosts lists addresses, with or without a port, besides those that are known.
	Hosts []string

	// defaultPort replaces port 22 in tests.
	defaultPort string
}

var errKeysRejected = hint.Errorf("it accepts none of the SSH keys").
	WithHint("use %s with the private key of sshKey", option.SSHKeys)

// signers returns the keys to try. Those of an agent work until the context ends.
func (s SSH) signers(ctx context.Context) ([]ssh.Signer, error) {
	if len(s.Keys) == 0 {
		return s.defaultSigners(ctx), nil
	}
	var signers []ssh.Signer
	for _, file := range s.Keys {
		signer, err := readKey(file)
		if err != nil {
			return nil, hint.Errorf("cannot use the key %s: %w", file, err).
				WithHint("use a private key without a passphrase, or add it to your SSH agent and leave out %s", option.SSHKeys)
		}
		signers = append(signers, signer)
	}
	return signers, nil
}

// defaultSigners skips what it cannot use, such as a key with a passphrase.
func (s SSH) defaultSigners(ctx context.Context) (signers []ssh.Signer) {
	if conn, err := net.Dial("unix", s.AgentSocket); err == nil {
		context.AfterFunc(ctx, func() { conn.Close() })
		signers, _ = agent.NewClient(conn).Signers()
	}
	home, _ := os.UserHomeDir()
	files, _ := filepath.Glob(filepath.Join(home, ".ssh", "id_*"))
	for _, file := range files {
		if signer, err := readKey(file); err == nil {
			signers = append(signers, signer)
		}
	}
	return signers
}

func readKey(file string) (ssh.Signer, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return ssh.ParsePrivateKey(text)
}

// connect logs in as core. The connection is closed when the context ends.
func (s SSH) connect(ctx context.Context, address string, signers []ssh.Signer) (*ssh.Client, error) {
	const dialTimeout, handshakeTimeout = 5 * time.Second, time.Minute
	if _, _, err := net.SplitHostPort(address); err != nil {
		address = net.JoinHostPort(address, cmp.Or(s.defaultPort, "22"))
	}
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })

	reachedAuth := false
	config := &ssh.ClientConfig{
		User: "core",
		Auth: []ssh.AuthMethod{ssh.PublicKeys(signers...)},
		// A live host generates its key at boot, so none is known. It is sent nothing but the command.
		HostKeyCallback: ssh.InsecureIgnoreHostKey(),
		// The library has no error type for rejected keys.
		AuthCallback: func(*ssh.ClientAuthContext) (ssh.AuthMethod, error) {
			reachedAuth = true
			return nil, nil
		},
	}
	timeout := time.AfterFunc(handshakeTimeout, func() { conn.Close() })
	sshConn, channels, requests, err := ssh.NewClientConn(conn, address, config)
	if !timeout.Stop() {
		return nil, context.DeadlineExceeded
	}
	if err == nil {
		return ssh.NewClient(sshConn, channels, requests), nil
	}
	if kind, _ := netcause.Of(err); reachedAuth && kind == netcause.Other && ctx.Err() == nil {
		return nil, errKeysRejected
	}
	return nil, err
}
