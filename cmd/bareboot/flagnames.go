package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/util/option"
)

// flagOf has the flag that sets each option that a message may name.
var flagOf = map[option.Name]string{
	option.Dir: "dir", option.Release: "release", option.BaseISO: "base-iso", option.AllowSource: "allow-source",
	option.NewIdentity: "new-identity", option.SkipChecks: "skip-check",

	option.ImageURL: "image-url", option.Listen: "listen", option.HTTPS: "tls", option.CertFile: "tls-cert",
	option.KeyFile: "tls-key", option.Allow: "allow", option.Minimal: "minimal", option.ConfirmedHosts: "confirm-host",

	option.AnyImage: "any-image", option.LoadBalancers: "load-balancer", option.SSHKeys: "key",

	option.Kubeconfig: "kubeconfig", option.MACAddress: "mac-address", option.OutputName: "output-name",
	option.Approve: "approve", option.IPAddresses: "ip-addresses",

	option.Sheet: "hosts", option.Gateway: "gateway", option.DNS: "dns", option.PrefixLength: "prefix-length",
	option.VLAN: "vlan", option.Bond: "bond", option.Ports: "ports", option.RendezvousIP: "rendezvous-ip",
	option.CAFile: "bmc-ca", option.Insecure: "insecure", option.LegacyTLS: "legacy-tls", option.Force: "force",
}

// withFlagNames shows each option in a text as its flag.
var withFlagNames = newFlagReplacer().Replace

func newFlagReplacer() *strings.Replacer {
	var pairs []string
	// In reverse order, a name comes before any that it starts with.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(flagOf))) {
		pairs = append(pairs, name.Is(""), "--"+flagOf[name]+" ", string(name), "--"+flagOf[name])
	}
	return strings.NewReplacer(pairs...)
}
