// Package keyfiles renders the static networks of all hosts as NetworkManager
// keyfiles, with the tables by which each host finds its own from its MACs.
package keyfiles

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/pkg/nmstate"
)

// Render returns host<i>/mac_interface.ini and host<i>/<name>.nmconnection for each host with a network config.
func Render(ctx context.Context, hosts []site.Host) (map[string][]byte, error) {
	hosts = slices.DeleteFunc(slices.Clone(hosts), func(host site.Host) bool { return host.NetworkConfig == nil })
	// The order of the hosts must not change the image.
	slices.SortStableFunc(hosts, func(a, b site.Host) int { return bytes.Compare(a.NetworkConfig, b.NetworkConfig) })
	files := map[string][]byte{}
	for i, host := range hosts {
		keyfiles, err := keyfilesOf(ctx, host)
		if err != nil {
			return nil, fmt.Errorf("the network of %s: %w", host.Label(), err)
		}
		directory := fmt.Sprint("host", i)
		for _, keyfile := range keyfiles {
			files[path.Join(directory, path.Base(keyfile.Name))] = withAutoconnect(keyfile.Data)
		}
		files[path.Join(directory, "mac_interface.ini")] = macTable(host)
	}
	return files, nil
}

// macTable has a MAC=name line for each NIC.
func macTable(host site.Host) []byte {
	var lines []string
	for _, nic := range host.NICs {
		lines = append(lines, fmt.Sprintf("%s=%s\n", nic.MAC, nic.Name))
	}
	slices.Sort(lines)
	return []byte(strings.Join(lines, ""))
}

func keyfilesOf(ctx context.Context, host site.Host) ([]nmstate.Keyfile, error) {
	keyfiles, err := host.Network.Keyfiles()
	if problem, ok := errors.AsType[nmstate.Problem](err); ok && problem.Kind == nmstate.Unsupported {
		return runNMStatectl(ctx, host.NetworkConfig)
	}
	return keyfiles, err
}

func runNMStatectl(ctx context.Context, document []byte) ([]nmstate.Keyfile, error) {
	command := exec.CommandContext(ctx, "nmstatectl", "gc", "-")
	command.Stdin = bytes.NewReader(document)
	output, err := command.Output()
	if err != nil {
		// Its own message can quote the document, which may hold keys.
		return nil, hint.Errorf("nmstatectl refuses it (%w)", err).
			WithHint("save the networkConfig in a file and run `nmstatectl gc` on it to see why")
	}
	var result struct{ NetworkManager [][2]string }
	if yaml.Unmarshal(output, &result) != nil || len(result.NetworkManager) == 0 {
		return nil, hint.New("nmstatectl generates no profile for it", "declare an interface that is up")
	}
	var keyfiles []nmstate.Keyfile
	for _, pair := range result.NetworkManager {
		keyfiles = append(keyfiles, nmstate.Keyfile{Name: pair[0], Data: []byte(pair[1])})
	}
	return keyfiles, nil
}

var autoconnectKeys = regexp.MustCompile(`(?m)^autoconnect(-priority)?=.*\n`)

// withAutoconnect ranks a profile above the DHCP one that NetworkManager makes for each NIC.
func withAutoconnect(keyfile []byte) []byte {
	const header, ranked = "[connection]\n", "[connection]\nautoconnect=true\nautoconnect-priority=1\n"
	return bytes.Replace(autoconnectKeys.ReplaceAll(keyfile, nil), []byte(header), []byte(ranked), 1)
}
