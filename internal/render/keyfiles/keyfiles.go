// Package keyfiles renders the static networks of all hosts as the files that
// the hosts choose from by MAC.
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

	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/pkg/nmstate"
)

// Files returns host<i>/mac_interface.ini and host<i>/<name>.nmconnection for each document.
func Files(ctx context.Context, networks []ztp.NMStateConfig) (map[string][]byte, error) {
	// The order of the documents must not change the image.
	networks = slices.SortedStableFunc(slices.Values(networks), func(a, b ztp.NMStateConfig) int { return bytes.Compare(a.Spec.Config, b.Spec.Config) })
	files := map[string][]byte{}
	for i, network := range networks {
		keyfiles, err := render(ctx, network.Spec.Config)
		if err != nil {
			return nil, fmt.Errorf("the network of %s: %w", network.Metadata.Name, err)
		}
		folder := fmt.Sprint("host", i)
		for _, keyfile := range keyfiles {
			files[path.Join(folder, path.Base(keyfile.Name))] = withAutoconnect(keyfile.Data)
		}
		var lines []string
		for _, card := range network.Spec.Interfaces {
			lines = append(lines, card.MACAddress+"="+card.Name+"\n")
		}
		slices.Sort(lines)
		files[path.Join(folder, "mac_interface.ini")] = []byte(strings.Join(lines, ""))
	}
	return files, nil
}

func render(ctx context.Context, document []byte) ([]nmstate.Keyfile, error) {
	keyfiles, err := nmstate.Parse(document).Keyfiles()
	if problem, ok := errors.AsType[nmstate.Problem](err); ok && problem.Kind == nmstate.Unsupported {
		return runNMStatectl(ctx, document)
	}
	return keyfiles, err
}

func runNMStatectl(ctx context.Context, document []byte) ([]nmstate.Keyfile, error) {
	command := exec.CommandContext(ctx, "nmstatectl", "gc", "-")
	command.Stdin = bytes.NewReader(document)
	output, err := command.Output()
	if err != nil {
		// Its own message can quote the document, which may hold keys.
		return nil, fmt.Errorf("nmstatectl refuses it (%w); save the networkConfig in a file and run `nmstatectl gc` on it to see why", err)
	}
	var result struct{ NetworkManager [][2]string }
	if yaml.Unmarshal(output, &result) != nil || len(result.NetworkManager) == 0 {
		return nil, errors.New("nmstatectl gives no profile for it; declare an interface that is up")
	}
	var keyfiles []nmstate.Keyfile
	for _, pair := range result.NetworkManager {
		keyfiles = append(keyfiles, nmstate.Keyfile{Name: pair[0], Data: []byte(pair[1])})
	}
	return keyfiles, nil
}

var autoconnectKeys = regexp.MustCompile(`(?m)^autoconnect(-priority)?=.*\n`)

// withAutoconnect ranks a profile above the DHCP one that NetworkManager makes for each card.
func withAutoconnect(keyfile []byte) []byte {
	const header = "[connection]\n"
	return bytes.Replace(autoconnectKeys.ReplaceAll(keyfile, nil), []byte(header), []byte(header+"autoconnect=true\nautoconnect-priority=1\n"), 1)
}
