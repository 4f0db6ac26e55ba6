package main

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryCommandHasHelpThatFitsTheScreen(t *testing.T) {
	for _, command := range commandTree(newApp().root()) {
		path := command.CommandPath()
		assert.NotEmpty(t, command.Short, path)
		assert.NotEmpty(t, command.Long, path)
		assert.NotEmpty(t, exampleArguments(command.Example), path)

		var help strings.Builder
		command.SetOut(&help)
		require.NoError(t, command.Help())
		assert.Contains(t, help.String(), "Examples:\n"+command.Example, path)
		for line := range strings.SplitSeq(help.String(), "\n") {
			if !strings.Contains(line, "\t") { // a command in one of cobra's own texts
				assert.LessOrEqual(t, len(line), pipeWidth, "%s: %s", path, line)
			}
		}
	}
}

func TestHelpGroupsTheCommandsByJob(t *testing.T) {
	root := newApp().root()
	assert.Regexp(t, `(?s)Prepare a site:\n  init .*\nInstall:\n  agent .*\nChange a running cluster:\n  node-image .*\nOther commands:\n  cache `,
		root.UsageString())
	for _, parent := range commandTree(root) {
		for _, child := range parent.Commands() {
			assert.Equal(t, 1, strings.Count(parent.UsageString(), "\n  "+child.Name()+"  "), child.CommandPath())
		}
	}
}

func TestAFlagMeansOneThingInEveryCommand(t *testing.T) {
	// These say what they apply to.
	varies := []string{"all", "arch", "base-iso", "certificate-authority", "confirm-host", "force", "insecure", "mac-address", "mirror",
		"prefix-length", "pull-secret", "release", "timeout"}
	first := map[string]*pflag.Flag{}
	for _, command := range commandTree(newApp().root()) {
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden && !slices.Contains(varies, flag.Name) {
				first[flag.Name] = cmp.Or(first[flag.Name], flag)
				assert.Equal(t, first[flag.Name].Usage+first[flag.Name].DefValue, flag.Usage+flag.DefValue, command.CommandPath())
			}
		})
		if !command.HasSubCommands() && !slices.Contains([]string{"help", "schema"}, command.Name()) && command.Parent().Name() != "completion" {
			assert.NotNil(t, command.Flags().Lookup("output"), command.CommandPath())
		}
	}
}

func TestHelpListsKubectlsFlagsApart(t *testing.T) {
	command, _, err := newApp().root().Find([]string{"node-image", "create"})
	require.NoError(t, err)
	own, kubectl, _ := strings.Cut(command.UsageString(), "Flags that choose the cluster")
	assert.Contains(t, own, "--mac-address")
	assert.NotContains(t, own, "--token")
	assert.Contains(t, kubectl, "--token")
}

// exampleArguments returns the words of each command line of an example, up to a redirection.
func exampleArguments(example string) (lines [][]string) {
	for line := range strings.Lines(strings.ReplaceAll(example, "\\\n", " ")) {
		line, _, _ = strings.Cut(line, " > ")
		if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
			lines = append(lines, words)
		}
	}
	return lines
}

func TestEveryExampleParses(t *testing.T) {
	for _, owner := range commandTree(newApp().root()) {
		for _, words := range exampleArguments(owner.Example) {
			line := strings.Join(words, " ")
			require.True(t, strings.HasPrefix(line+" ", owner.CommandPath()+" "), "%q is an example of %s", line, owner.CommandPath())
			a, printed := capturedApp()
			command, rest, err := a.root().Find(words[1:])
			require.NoError(t, err, line)
			require.NoError(t, command.ParseFlags(rest), line)
			assert.False(t, command.HasSubCommands(), "%q only prints help", line)
			assert.NoError(t, command.ValidateArgs(command.Flags().Args()), line)
			assert.NoError(t, command.ValidateRequiredFlags(), line)
			assert.NoError(t, command.ValidateFlagGroups(), line)
			a.warnOfHiddenFlags(command, nil)
			assert.Empty(t, printed.String(), line)
		}
	}
}

func TestCommandsThatEraseSaySoFirst(t *testing.T) {
	erasers := []string{"bareboot agent create cluster", "bareboot agent boot", "bareboot node-image create", "bareboot fleet create cluster"}
	ofImages := []string{
		"bareboot agent create image", "bareboot agent create pxe-files", "bareboot agent create config-image", "bareboot agent serve",
		"bareboot fleet create image", "bareboot fleet serve",
	}
	sentenceEnd := regexp.MustCompile(`\.(\s|$)`)
	var seen int
	for _, command := range commandTree(newApp().root()) {
		path := command.CommandPath()
		var want string
		switch {
		case slices.Contains(erasers, path):
			want = `^Erase `
		case slices.Contains(ofImages, path):
			want = ` erases? the .*hosts`
		case path == "bareboot agent destroy cluster", path == "bareboot node remove":
			assert.Contains(t, command.Short, "--wipe erases", path)
			continue
		case path == "bareboot cluster upgrade", path == "bareboot cluster configure": // they ask, and erase nothing
			continue
		case path == "bareboot agent apply":
			want = ` erase the disks`
		default:
			// A new command that asks for confirmation must be listed above.
			assert.Nil(t, command.Flags().Lookup("yes"), path)
			continue
		}
		seen++
		assert.Regexp(t, want, command.Short, path)
		assert.Regexp(t, want, sentenceEnd.Split(command.Long, 2)[0], path)
	}
	assert.Equal(t, len(erasers)+len(ofImages)+1, seen)
}
