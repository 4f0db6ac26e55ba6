package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bareboot/bareboot/internal/util/hint"
)

// helpWidth is the most columns that help takes, on a screen that has them.
const helpWidth = 100

// isKubeFlag annotates the flags that come from kubectl, which help lists apart.
const isKubeFlag = "kubectl"

// group gives a command its subcommands, and makes a misspelt one an error, which cobra would treat as success.
func group(command *cobra.Command, subcommands ...*cobra.Command) *cobra.Command {
	command.Args = cobra.ArbitraryArgs
	command.SuggestionsMinimumDistance = 2
	command.RunE = runGroup
	command.AddCommand(subcommands...)
	return command
}

// job adds subcommands that help lists under a heading of their own.
func job(command *cobra.Command, heading string, subcommands ...*cobra.Command) {
	command.AddGroup(&cobra.Group{ID: heading, Title: heading})
	for _, subcommand := range subcommands {
		subcommand.GroupID = heading
	}
	group(command, subcommands...)
}

// Help lists commands in the order of their use, which is that in which they are added.
func init() { cobra.EnableCommandSorting = false }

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

// flagError blames a misspelt command before its flags, which the group above it does not know.
func flagError(command *cobra.Command, err error) error {
	if args := command.Flags().Args(); command.HasSubCommands() && len(args) > 0 {
		return runGroup(command, args)
	}
	return hint.Wrap(err, seeHelp(command))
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

// printHelp fills the paragraphs of a command's description to the screen.
func printHelp(command *cobra.Command, _ []string) {
	var text strings.Builder
	width := min(screenWidth(), helpWidth)
	for paragraph := range strings.SplitSeq(strings.TrimSpace(command.Long), "\n\n") {
		if !strings.Contains(paragraph, "\t") { // cobra indents the commands in its own texts so
			paragraph = strings.Join(breakLines(paragraph, width, width), "\n")
		}
		text.WriteString(paragraph + "\n\n")
	}
	fmt.Fprint(command.OutOrStdout(), text.String(), command.UsageString())
}

// printUsage is cobra's layout, wrapped to the screen.
func printUsage(command *cobra.Command) error {
	width := min(screenWidth(), helpWidth)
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
	own, kubectl := pflag.NewFlagSet("", pflag.ContinueOnError), pflag.NewFlagSet("", pflag.ContinueOnError)
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if _, ok := flag.Annotations[isKubeFlag]; ok {
			kubectl.AddFlag(flag)
		} else {
			own.AddFlag(flag)
		}
	})
	add("Usage", "  "+usage)
	add("Examples", command.Example)
	others := "Commands"
	for _, job := range command.Groups() {
		add(job.Title, commandRows(command, job.ID, width))
		others = "Other commands"
	}
	add(others, commandRows(command, "", width))
	add("Flags", own.FlagUsagesWrapped(width))
	add("Flags that choose the cluster, as in oc", kubectl.FlagUsagesWrapped(width))
	add("Global Flags", command.InheritedFlags().FlagUsagesWrapped(width))
	_, err := io.WriteString(command.OutOrStderr(), strings.Join(sections, "\n"))
	return err
}

func commandRows(parent *cobra.Command, job string, width int) string {
	var lines []string
	for _, child := range parent.Commands() {
		if !child.Hidden && child.GroupID == job {
			name := child.NamePadding() + 2
			lines = append(lines, rowLines([]string{"", child.Name(), child.Short}, []int{0, name - 2, width - name - 2})...)
		}
	}
	return strings.Join(lines, "\n")
}
