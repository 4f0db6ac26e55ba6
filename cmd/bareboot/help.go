package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bareboot/bareboot/internal/util/hint"
)

// helpWidth is the number of columns that help fits in.
const helpWidth = 100

// group gives a command its subcommands, and makes a misspelt one an error, which cobra would treat as success.
func group(command *cobra.Command, subcommands ...*cobra.Command) *cobra.Command {
	command.Args = cobra.ArbitraryArgs
	command.SuggestionsMinimumDistance = 2
	command.RunE = runGroup
	command.AddCommand(subcommands...)
	return command
}

func runGroup(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return command.Help()
	}
	advice := seeHelp(command)
	if similar := command.SuggestionsFor(args[0]); len(similar) > 0 {
		advice = "did you mean " + strings.Join(similar, " or ") + "?"
	}
	return hint.Errorf("unknown command %q for %q", args[0], command.CommandPath()).WithHint("%s", advice)
}

func seeHelp(command *cobra.Command) string { return "see `" + command.CommandPath() + " --help`" }

// addBuiltinCommands adds cobra's own commands, which come without examples.
func addBuiltinCommands(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "help":
			command.Example = "  bareboot help agent create image"
		case "completion":
			command.Example = "  bareboot completion bash"
			for _, shell := range command.Commands() {
				shell.Example = "  " + shell.CommandPath()
			}
		}
	}
}

// printUsage is cobra's layout, with the flags wrapped to helpWidth.
func printUsage(command *cobra.Command) error {
	var sections []string
	add := func(title, text string) {
		if text != "" {
			sections = append(sections, title+":\n"+strings.TrimRight(text, "\n")+"\n")
		}
	}
	usage := command.UseLine()
	if command.HasSubCommands() {
		usage = command.CommandPath() + " COMMAND"
	}
	var subcommands strings.Builder
	for _, child := range command.Commands() {
		if !child.Hidden {
			fmt.Fprintf(&subcommands, "  %-*s  %s\n", child.NamePadding(), child.Name(), child.Short)
		}
	}
	add("Usage", "  "+usage)
	add("Examples", command.Example)
	add("Available Commands", subcommands.String())
	add("Flags", command.LocalFlags().FlagUsagesWrapped(helpWidth))
	add("Global Flags", command.InheritedFlags().FlagUsagesWrapped(helpWidth))
	_, err := io.WriteString(command.OutOrStderr(), strings.Join(sections, "\n"))
	return err
}
