package main

import (
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// withFlags gives a command the flags that it shares with others.
func withFlags(command *cobra.Command, shared ...func(*pflag.FlagSet)) *cobra.Command {
	for _, add := range shared {
		add(command.Flags())
	}
	return command
}

func (a *app) outputFlag(flags *pflag.FlagSet) {
	flags.VarP(&a.out.format, "output", "o", outputUsage)
}

const outputUsage = "the `format` of the result: text or json"

func (a *app) releaseFlag(flags *pflag.FlagSet) {
	flags.StringVar(&a.options.Release, "release", "", "the release: a `version` such as 4.20.2, 4.20 for its newest patch, or a pull spec")
}

func (a *app) bundleFlag(flags *pflag.FlagSet) {
	flags.StringVar(&a.options.Bundle, "bundle", "", "the `directory` of a bundle, in place of the one in bareboot.yaml")
}

func (a *app) skipCheckFlag(flags *pflag.FlagSet) {
	flags.StringSliceVar(&a.options.SkipChecks, "skip-check", nil, "skip the warnings or the live check with this `id`")
}

func (a *app) allowSourceFlag(flags *pflag.FlagSet) {
	flags.BoolVar(&a.options.AllowSource, "allow-source", false, "fall back to a repository's source when all its mirrors fail")
}

func (a *app) newIdentityFlag(flags *pflag.FlagSet) {
	flags.BoolVar(&a.options.NewIdentity, "new-identity", false,
		"replace the directory's keys and auth/; earlier images will not match")
}

func (a *app) baseISOFlag(flags *pflag.FlagSet) {
	flags.StringVar(&a.options.BaseISO, "base-iso", "",
		"a `path` or URL to use instead of the release's live ISO; remembered until you pass \"release\"")
}

// resolveFlags are for commands that look the release up in its registry.
func (a *app) resolveFlags(flags *pflag.FlagSet) {
	a.releaseFlag(flags)
	a.bundleFlag(flags)
	a.skipCheckFlag(flags)
	a.allowSourceFlag(flags)
}

// mediaFlags are for commands that build an install's boot media.
func (a *app) mediaFlags(flags *pflag.FlagSet) {
	a.resolveFlags(flags)
	a.baseISOFlag(flags)
	a.newIdentityFlag(flags)
}

// serveFlagNames are those that serveFlags adds.
var serveFlagNames = []string{"listen", "tls", "tls-cert", "tls-key", "allow", "minimal"}

func (a *app) serveFlags(flags *pflag.FlagSet) {
	flags.StringVar(&a.boot.Listen, "listen", "",
		"the `address` to serve on (default: the last run's, or a free port on the address that routes to the BMCs)")
	flags.BoolVar(&a.boot.HTTPS, "tls", false, "serve HTTPS, with a self-signed certificate unless you pass --tls-cert")
	flags.StringVar(&a.boot.CertFile, "tls-cert", "", "serve HTTPS with the PEM certificate in this `file`")
	flags.StringVar(&a.boot.KeyFile, "tls-key", "", "the `file` with the private key of --tls-cert")
	flags.StringSliceVar(&a.boot.Allow, "allow", nil, "serve only clients with this IP address or in this `network`")
	flags.BoolVar(&a.boot.Minimal, "minimal", false, "boot the minimal ISO, and serve its root file system beside it")
}

func (a *app) imageURLFlag(flags *pflag.FlagSet) {
	flags.StringVar(&a.boot.ImageURL, "image-url", "", "the `URL` of the ISO on your own server")
}

func (a *app) confirmHostFlag(flags *pflag.FlagSet) {
	flags.StringSliceVar(&a.boot.ConfirmedHosts, "confirm-host", nil,
		"the `name` of a host whose BMC lists no MACs, and that you know to be the right server")
}

// confirmFlags are for commands that ask before they change servers.
func (a *app) confirmFlags(flags *pflag.FlagSet) {
	a.yesFlag(flags)
	a.confirmHostFlag(flags)
}

func (a *app) yesFlag(flags *pflag.FlagSet) {
	flags.BoolVarP(&a.isConfirmed, "yes", "y", false, "do not ask for confirmation")
}

func dryRunFlag(flags *pflag.FlagSet, isDryRun *bool) {
	flags.BoolVar(isDryRun, "dry-run", false, "check and show what would be done, and change nothing")
}

// timeoutFlag takes what stops at the timeout, such as "waiting".
func timeoutFlag(flags *pflag.FlagSet, timeout *time.Duration, usual time.Duration, activity string) {
	flags.DurationVar(timeout, "timeout", usual, "stop "+activity+" after this long; 0 means no limit")
}

const (
	waitingAndServing = "waiting, and serving the image,"
	anyImageUsage     = "also eject an image that this directory did not build"
)

// hideIgnored hides flags that a command must accept, because they are released, although they have no effect on it.
// No other flag is hidden.
func hideIgnored(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flags.Lookup(name).Hidden = true
	}
}

func (a *app) warnOfHiddenFlags(command *cobra.Command, _ []string) {
	command.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Hidden {
			a.warnIfPassed(command, "on `"+command.CommandPath()+"`", flag.Name)
		}
	})
}

// warnIfPassed warns of flags that have no effect under a condition, such as "without --boot".
func (a *app) warnIfPassed(command *cobra.Command, condition string, names ...string) {
	for _, name := range names {
		if command.Flags().Changed(name) {
			a.out.warnf("--%s has no effect %s", name, condition)
		}
	}
}
