package gather

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/ulikunitz/xz"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"

	"github.com/bareboot/bareboot/pkg/status"
)

const (
	maxHostFileSize  = 128 << 20
	maxParallelHosts = 8
	hostTimeout      = 5 * time.Minute
)

// hostAddresses returns the addresses of each host by its name. A host that the report lacks is named by its address.
func hostAddresses(report status.Report, extra []string, rendezvousIP netip.Addr) map[string][]string {
	byName := map[string][]string{}
	seen := map[string]bool{}
	for _, host := range report.Hosts {
		for _, address := range host.Addresses {
			if !seen[address] && !strings.HasPrefix(address, "fe80:") {
				seen[address] = true
				byName[host.Name] = append(byName[host.Name], address)
			}
		}
	}
	for _, address := range slices.Concat(extra, []string{rendezvousIP.String()}) {
		if !seen[address] {
			byName[address] = []string{address}
		}
	}
	return byName
}

// addHosts tries each host's addresses in order, until one works.
func (a *archive) addHosts(ctx context.Context, access SSH, hosts map[string][]string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	signers, err := access.signers(ctx)
	if err != nil {
		return err
	}
	addHost := func(name, address string) error {
		ctx, cancel := context.WithTimeout(ctx, hostTimeout)
		defer cancel()
		client, err := access.connect(ctx, address, signers)
		if err != nil {
			return err
		}
		return a.addHostLogs(name, client)
	}
	var group errgroup.Group
	group.SetLimit(maxParallelHosts)
	for name, addresses := range hosts {
		group.Go(func() error {
			var err error
			for _, address := range addresses {
				err = addHost(name, address)
				if err == nil {
					a.logger.Info("Gathered host " + name)
					return nil
				}
			}
			a.addFailure("host "+name, err)
			return nil
		})
	}
	return group.Wait()
}

// addHostLogs runs agent-gather on a host, and unpacks what it streams.
func (a *archive) addHostLogs(name string, client *ssh.Client) error {
	session, err := client.NewSession()
	if err != nil {
		return err
	}
	output, err := session.StdoutPipe()
	if err != nil {
		return err
	}
	if err := session.Start("agent-gather -O"); err != nil {
		return err
	}
	unpacked, err := xz.NewReader(output)
	if err != nil {
		return errors.New("agent-gather returned no archive, which is normal once the host has booted from its disk")
	}
	directory := path.Join("hosts", strings.NewReplacer("/", "_", ":", "_", "..", "_").Replace(name))
	return a.addTar(directory, tar.NewReader(unpacked))
}

// addTar adds the regular files of a host's archive, with a directory in place of their own top one.
func (a *archive) addTar(directory string, files *tar.Reader) error {
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		// The end of an oversized log says the most.
		if _, err := io.CopyN(io.Discard, files, max(header.Size-maxHostFileSize, 0)); err != nil {
			return err
		}
		content, err := io.ReadAll(files)
		if err != nil {
			return err
		}
		_, name, hasDirectory := strings.Cut(header.Name, "/")
		if !hasDirectory {
			name = header.Name
		}
		// Cleaning from the root keeps the name inside the host's directory.
		a.add(directory+path.Clean("/"+name), string(content))
	}
}
