package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/testenv"
)

var manDirectory = flag.String("man", "", "write the man pages to this directory")

// `make dist` runs this with -man, which keeps the generator out of the binary.
func TestManPages(t *testing.T) {
	dir := cmp.Or(*manDirectory, t.TempDir())
	var paths []string
	for _, command := range commandTree(newApp().root()) {
		paths = append(paths, filepath.Join(dir, manName(command)+".1"))
		require.NoError(t, os.WriteFile(paths[len(paths)-1], []byte(manPage(command)), 0o644))
	}
	groff := exec.Command(testenv.Program(t, "groff"), append([]string{"-man", "-ww", "-Tascii", "-P-cbou", "-rHY=0"}, paths...)...)
	var warnings strings.Builder
	groff.Stderr = &warnings
	text, err := groff.Output()
	require.NoError(t, err)
	assert.Empty(t, warnings.String())
	for _, want := range []string{"bareboot-node-remove - Drain", "--keep-disk serial", "node.<arch>.iso", ".bareboot/destroyed/", `hosts.csv \`} {
		assert.Contains(t, oneLine(string(text)), want)
	}
}

func manName(command *cobra.Command) string {
	return strings.ReplaceAll(command.CommandPath(), " ", "-")
}

// roff keeps text from being read as requests or escapes, and its ASCII from becoming typography.
func roff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "\n", "\n\\&").Replace(text) + "\n"
}

func manPage(command *cobra.Command) string {
	var page strings.Builder
	usage := command.UseLine()
	if command.HasSubCommands() {
		usage = command.CommandPath() + " COMMAND"
	}
	fmt.Fprintf(&page, ".TH %s 1 \"\" bareboot\n.ad l\n.SH NAME\n%s.SH SYNOPSIS\n%s.SH DESCRIPTION\n",
		strings.ToUpper(manName(command)), roff(manName(command) + " - " + command.Short)[2:], roff(usage))
	for paragraph := range strings.SplitSeq(strings.TrimSpace(command.Long), "\n\n") {
		page.WriteString(".PP\n" + roff(paragraph))
	}
	if command.HasSubCommands() {
		page.WriteString(".SH COMMANDS\n")
	}
	for _, child := range command.Commands() {
		fmt.Fprintf(&page, ".TP\n.B %s%s", roff(manName(child)+"(1)"), roff(child.Short))
	}
	page.WriteString(".SH OPTIONS\n")
	for _, flags := range []*pflag.FlagSet{command.LocalFlags(), command.InheritedFlags()} {
		// Without a width, each flag has one line, on which spaces part it from its usage.
		for line := range strings.Lines(flags.FlagUsages()) {
			name, meaning, _ := strings.Cut(strings.TrimSpace(line), "  ")
			fmt.Fprintf(&page, ".TP\n.B %s%s", roff(name), roff(strings.TrimSpace(meaning)))
		}
	}
	fmt.Fprintf(&page, ".SH EXAMPLES\n.nf\n%s.fi\n", roff(command.Example))
	if command.HasParent() {
		fmt.Fprintf(&page, ".SH SEE ALSO\n.B %s", roff(manName(command.Parent())+"(1)"))
	}
	return page.String()
}
