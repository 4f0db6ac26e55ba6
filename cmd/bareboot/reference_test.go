package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

var update = flag.Bool("update", false, "rewrite docs/commands.md and the golden files")

func TestCommandReferenceIsCurrent(t *testing.T) {
	text := commandReference(newApp().root())
	path := filepath.Join(testenv.Root(), "docs", "commands.md")
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	}
	written, _ := os.ReadFile(path)
	require.Equal(t, text, string(written), "run `make docs`")
}

// commandTree returns a command and all those below it.
func commandTree(command *cobra.Command) []*cobra.Command {
	commands := []*cobra.Command{command}
	for _, child := range command.Commands() {
		commands = append(commands, commandTree(child)...)
	}
	return commands
}

func commandReference(root *cobra.Command) string {
	commands := slices.DeleteFunc(commandTree(root), func(command *cobra.Command) bool {
		if command.Name() == "completion" {
			return false
		}
		return command.HasSubCommands() || command.Name() == "help" || command.Parent().Name() == "completion"
	})
	var text strings.Builder
	text.WriteString("# Commands\n\n`make docs` generates this page from the help.\n\n| Command | Purpose |\n|---|---|\n")
	for _, command := range commands {
		name := strings.TrimPrefix(command.CommandPath(), "bareboot ")
		fmt.Fprintf(&text, "| [`%s`](#bareboot-%s) | %s |\n", name, strings.ReplaceAll(name, " ", "-"), command.Short)
	}
	fmt.Fprintf(&text, "\nEvery command takes:\n\n```\n%s```\n", root.PersistentFlags().FlagUsagesWrapped(helpWidth))
	shared := sharedFlags(commands)
	for _, command := range commands {
		describeCommand(&text, command, shared)
	}
	fmt.Fprintf(&text, "\n## Shared flags\n\n```\n%s```\n", shared.FlagUsagesWrapped(helpWidth))
	return text.String()
}

func isSameFlag(a, b *pflag.Flag) bool {
	return a != nil && b != nil && a.Usage == b.Usage && a.DefValue == b.DefValue && a.Shorthand == b.Shorthand
}

// sharedFlags returns the flags that mean the same on several commands. One that differs by command, as --timeout does, is not among them.
func sharedFlags(commands []*cobra.Command) *pflag.FlagSet {
	byName := map[string][]*pflag.Flag{}
	for _, command := range commands {
		command.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if !f.Hidden {
				byName[f.Name] = append(byName[f.Name], f)
			}
		})
	}
	shared := pflag.NewFlagSet("", pflag.ContinueOnError)
	for _, flags := range byName {
		if len(flags) > 1 && !slices.ContainsFunc(flags, func(f *pflag.Flag) bool { return f.Usage != flags[0].Usage }) {
			shared.AddFlag(flags[0])
		}
	}
	return shared
}

func describeCommand(text *strings.Builder, command *cobra.Command, shared *pflag.FlagSet) {
	description := strings.NewReplacer("<", `\<`, "[", `\[`).Replace(strings.TrimSpace(command.Long))
	example := strings.ReplaceAll("\n"+command.Example, "\n  ", "\n")
	fmt.Fprintf(text, "\n## %s\n\n", command.CommandPath())
	if command.Use != command.Name() {
		fmt.Fprintf(text, "`%s %s`\n\n", command.Parent().CommandPath(), command.Use)
	}
	fmt.Fprintf(text, "%s\n\n```sh%s\n```\n", description, example)

	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	var common, ignored []string
	command.LocalFlags().VisitAll(func(f *pflag.Flag) {
		switch {
		case f.Hidden:
			ignored = append(ignored, "`--"+f.Name+"`")
		case isSameFlag(f, shared.Lookup(f.Name)):
			common = append(common, "`--"+f.Name+"`")
		default:
			own.AddFlag(f)
		}
	})
	if own.HasFlags() {
		fmt.Fprintf(text, "\n```\n%s```\n", own.FlagUsagesWrapped(helpWidth))
	}
	if len(common) > 0 {
		fmt.Fprintf(text, "\n[Shared flags](#shared-flags): %s.\n", strings.Join(common, ", "))
	}
	if len(ignored) > 0 {
		fmt.Fprintf(text, "\nAccepted with a warning, and no effect: %s.\n", strings.Join(ignored, ", "))
	}
}
