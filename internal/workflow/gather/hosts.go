package gather

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/ulikunitz/xz"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/sync/errgroup"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/pkg/status"
)

const (
	maxHostFile = 128 << 20
	hostTimeout = 5 * time.Minute
)

func (a *archive) addHosts(ctx context.Context, options SSH, install assetdir.Install, report status.Report) error {
	signers, err := options.signers()
	if err != nil {
		return err
	}
	// A live host makes its key at boot, so none is known. It is sent nothing but the command.
	config := &ssh.ClientConfig{User: "core", Auth: []ssh.AuthMethod{ssh.PublicKeys(signers...)}, HostKeyCallback: ssh.InsecureIgnoreHostKey()}
	var group errgroup.Group
	group.SetLimit(8)
	for name, addresses := range addressesOf(install, report, options.Hosts) {
		group.Go(func() error {
			var err error
			for _, address := range addresses {
				if err = a.addHost(ctx, name, address, config); err == nil {
					a.options.Logger.Info("Gathered host " + name)
					return nil
				}
			}
			if strings.Contains(err.Error(), "unable to authenticate") {
				err = errors.New("it takes none of the SSH keys; give the private key of sshKey with --key")
			}
			a.miss("host "+name, err)
			return nil
		})
	}
	return group.Wait()
}

func (s SSH) signers() ([]ssh.Signer, error) {
	var signers []ssh.Signer
	files := s.Keys
	if len(files) == 0 {
		if connection, err := net.Dial("unix", s.AgentSocket); err == nil {
			signers, _ = agent.NewClient(connection).Signers()
		}
		home, _ := os.UserHomeDir()
		files, _ = filepath.Glob(filepath.Join(home, ".ssh", "id_*"))
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		var signer ssh.Signer
		if err == nil {
			signer, err = ssh.ParsePrivateKey(text)
		}
		if err == nil {
			signers = append(signers, signer)
		} else if len(s.Keys) > 0 {
			return nil, fmt.Errorf("cannot use the key %s: %w; give a private key without a passphrase, or add it to your SSH agent and leave --key out", file, err)
		}
	}
	return signers, nil
}

// addHost unpacks what agent-gather streams.
func (a *archive) addHost(ctx context.Context, name, address string, config *ssh.ClientConfig) error {
	if _, _, err := net.SplitHostPort(address); err != nil {
		address = net.JoinHostPort(address, "22")
	}
	ctx, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	connection, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { connection.Close() })
	greeting := time.AfterFunc(time.Minute, cancel)
	link, channels, requests, err := ssh.NewClientConn(connection, address, config)
	if greeting.Stop(); err != nil {
		return err
	}
	session, err := ssh.NewClient(link, channels, requests).NewSession()
	if err != nil {
		return err
	}
	output, err := session.StdoutPipe()
	if err := errors.Join(err, session.Start("agent-gather -O")); err != nil {
		return err
	}
	unpacked, err := xz.NewReader(output)
	if err != nil {
		return errors.New("agent-gather gives no archive there, as is normal once the host has booted from its disk")
	}
	return a.addTar(path.Join("hosts", strings.NewReplacer("/", "_", ":", "_", "..", "_").Replace(name)), tar.NewReader(unpacked))
}

func (a *archive) addTar(folder string, files *tar.Reader) error {
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		// The end of a log that is too long says the most.
		if _, err := io.CopyN(io.Discard, files, max(header.Size-maxHostFile, 0)); err != nil {
			return err
		}
		content, err := io.ReadAll(files)
		if err != nil {
			return err
		}
		_, name, inFolder := strings.Cut(header.Name, "/")
		if !inFolder {
			name = header.Name
		}
		a.add(folder+path.Clean("/"+name), string(content))
	}
}
