package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bareboot/bareboot/internal/store/logfile"
	"github.com/bareboot/bareboot/internal/util/httplog"
)

// loggedCommands wait, or change servers. They keep all that they log, at every level, in the asset directory.
var loggedCommands = []string{
	"agent create cluster", "agent destroy cluster", "agent boot", "agent eject", "agent serve", "agent apply",
	"agent wait-for bootstrap-complete", "agent wait-for install-complete",
	"node-image create", "node-image monitor", "node-image eject", "node remove",
	"cluster configure", "cluster upgrade", "fleet create cluster", "fleet serve", "fleet configure",
}

func isLogged(command *cobra.Command) bool {
	return slices.Contains(loggedCommands, strings.TrimPrefix(command.CommandPath(), "bareboot "))
}

func (a *app) openLogFile(command *cobra.Command) {
	isDryRun, _ := command.Flags().GetBool("dry-run")
	isFleet := strings.HasPrefix(command.CommandPath(), "bareboot fleet ") // its sites keep the logs
	if isDryRun || isFleet || !isLogged(command) {
		return
	}
	a.out.imageURL = a.boot.ImageURL
	a.out.openLogFile(command, a.options.Dir)
}

func (o *output) openLogFile(command *cobra.Command, dir string) {
	o.file = logfile.New(dir)
	line := command.CommandPath()
	// A flag's value may be a secret, as that of --token is.
	command.Flags().Visit(func(flag *pflag.Flag) { line += " --" + flag.Name })
	o.file.Print("Started `" + line + "`, version " + programVersion())
}

// record adds a line to the log file only. Unlike the screen, that never gets an image's URL, which opens the cluster's secrets.
func (o *output) record(line string) {
	if o.file == nil {
		return
	}
	if o.imageURL != "" {
		line = strings.ReplaceAll(line, o.imageURL, "<masked>")
	}
	o.file.Print(httplog.MaskMediaURLs(o.clean(line)))
}

// beginLogFile is called at the first sign of work: a request, or a server that listens.
func (o *output) beginLogFile() {
	if o.file != nil {
		o.file.Begin()
	}
}
