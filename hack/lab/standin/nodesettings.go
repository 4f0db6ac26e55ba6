package main

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_2"
)

var (
	installerFlags = []string{
		"--append-karg", "--delete-karg", "-n", "--copy-network", "--network-dir", "--save-partlabel", "--save-partindex",
		"--image-url", "--image-file",
	}
	installerValue = regexp.MustCompile(`^[\w@!#$%*()+,./:;<='"{}\[\]-]+$`)
)

// As in the real service, neither of these looks at the host's state: a late call succeeds, and changes no install.

func updateInstallerArgs(r request) (any, error) {
	_, h, err := r.host()
	if err != nil {
		return nil, err
	}
	var given struct {
		Args []string `json:"args"`
	}
	if err := decodeStrictly(r, &given); err != nil {
		return nil, err
	}
	for _, argument := range given.Args {
		isFlag := strings.HasPrefix(argument, "-")
		if isFlag && !slices.Contains(installerFlags, argument) || !installerValue.MatchString(argument) {
			return nil, refuse(http.StatusBadRequest, "the installer takes no %s", argument)
		}
	}
	text, err := json.Marshal(given.Args)
	h.InstallerArgs = string(text)
	r.recordEvent("host_installer_args_applied", "Host %s in status %s: installer arguments %s", h.Name, h.Status, text)
	return h, err
}

func updateIgnition(r request) (any, error) {
	_, h, err := r.host()
	if err != nil {
		return nil, err
	}
	var given struct {
		Config string `json:"config"`
	}
	if err := decodeStrictly(r, &given); err != nil {
		return nil, err
	}
	if _, report, err := v3_2.Parse([]byte(given.Config)); err != nil {
		return nil, refuse(http.StatusBadRequest, "%v: %s", err, report)
	}
	h.Ignition = given.Config
	r.recordEvent("host_discovery_ignition_config_applied", "Host %s in status %s: Ignition override", h.Name, h.Status)
	return h, nil
}
