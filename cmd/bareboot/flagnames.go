package main

import (
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/util/option"
)

// flagOf has the flag that sets each option that a message may name.
var flagOf = map[option.Name]string{
	option.Dir: "dir", option.Release: "release", option.BaseISO: "base-iso", option.AllowSource: "allow-source",
	option.NewIdentity: "new-identity", option.SkipChecks: "skip-check",

	option.ImageURL: "image-url", option.Listen: "listen", option.HTTPS: "tls", option.CertFile: "tls-cert",
	option.KeyFile: "tls-key", option.Allow: "allow", option.Minimal: "minimal", option.ConfirmedHosts: "confirm-host",

	option.AnyImage: "any-image", option.LoadBalancers: "load-balancer", option.SSHKeys: "key", option.Parallel: "parallel",

	option.Bundle: "bundle", option.BundleArchitecture: "arch", option.BundleImages: "image", option.PullSecret: "pull-secret",
	option.RegistryCA: "certificate-authority", option.Mirrors: "mirror", option.SignatureKeys: "signature-key",
	option.SignatureStores: "signature-store", option.PrintUnit: "print-unit",

	option.Wipe: "wipe", option.KeepDisks: "keep-disk", option.SkipPowerOff: "skip-power-off", option.DryRun: "dry-run",
	option.Timeout: "timeout",

	option.Kubeconfig: "kubeconfig", option.MACAddress: "mac-address", option.OutputName: "output-name",
	option.Approve: "approve", option.IPAddresses: "ip-addresses", option.Acknowledge: "acknowledge",

	option.Sheet: "hosts", option.Gateway: "gateway", option.DNS: "dns", option.PrefixLength: "prefix-length",
	option.VLAN: "vlan", option.Bond: "bond", option.Ports: "ports", option.RendezvousIP: "rendezvous-ip",
	option.CAFile: "bmc-ca", option.Insecure: "insecure", option.LegacyTLS: "legacy-tls", option.Force: "force",
	option.Worksheet: "worksheet", option.MTU: "mtu", option.NTPSources: "ntp",

	option.ClusterName: "name", option.Domain: "domain", option.APIVIPs: "api-vip", option.IngressVIPs: "ingress-vip",
	option.Platform: "platform", option.SSHKey: "ssh-key", option.NodeIP: "ip", option.Rediscover: "rediscover",
	option.UpdateBooted: "update-booted", option.SiteServer: "site-server",
}

// pathOrName matches a whole word, with the dots and slashes that could make it a path, and an "=" after it.
var pathOrName = regexp.MustCompile(`[\w./\\-]*[\w/\\]=?`)

// withFlagNames shows each option in a message as its flag. A path that only contains an option's name is left alone.
func withFlagNames(text string) string {
	return pathOrName.ReplaceAllStringFunc(text, func(word string) string {
		name, hasValue := strings.CutSuffix(word, "=")
		flag, isOption := flagOf[option.Name(name)]
		switch {
		case !isOption:
			return word
		case hasValue:
			return "--" + flag + " "
		default:
			return "--" + flag
		}
	})
}

// givenIn returns a function that reports whether an option's flag was passed.
func givenIn(command *cobra.Command) func(option.Name) bool {
	return func(name option.Name) bool { return command.Flags().Changed(flagOf[name]) }
}
