package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

var update = flag.Bool("update", false, "rewrite docs/commands.md and the golden files")

func TestCommandReferenceIsCurrent(t *testing.T) {
	root := newApp().root()
	root.InitDefaultCompletionCmd()
	var text strings.Builder
	fmt.Fprintf(&text, "# Commands\n\n`make docs` generates this page. Every command takes:\n\n```\n%s```\n", root.PersistentFlags().FlagUsages())
	var describe func(*cobra.Command)
	describe = func(command *cobra.Command) {
		if command.HasSubCommands() && command.Name() != "completion" {
			for _, child := range command.Commands() {
				describe(child)
			}
			return
		}
		fmt.Fprintf(&text, "\n## %s %s\n\n%s.\n", command.Parent().CommandPath(), command.Use, command.Short)
		if flags := command.LocalFlags().FlagUsages(); flags != "" {
			fmt.Fprintf(&text, "\n```\n%s```\n", flags)
		}
	}
	describe(root)
	path := filepath.Join(testenv.Root(), "docs", "commands.md")
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(text.String()), 0o644))
	}
	written, _ := os.ReadFile(path)
	require.Equal(t, text.String(), string(written), "run `make docs`")
}
