package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/testutil/testenv"
	"github.com/bareboot/bareboot/internal/util/option"
)

func TestIgnoredFlagsWarnAndAreHidden(t *testing.T) {
	t.Parallel()
	s := newSite(t, "single-node")
	s.ok("agent create cluster-manifests --new-identity --base-iso /no/such.iso").says(
		"warning: --base-iso has no effect on `bareboot agent create cluster-manifests`\n",
		"warning: --new-identity has no effect on `bareboot agent create cluster-manifests`\n")
	s.ok("agent create cluster-manifests").omits("has no effect")
	s.ok("agent create cluster-manifests --help").says("--release").omits("--base-iso", "--new-identity")
	assert.Empty(t, s.state().BaseISO.Location, "a later build would use it")

	s.ok("agent create config-image --base-iso /no/such.iso").omits("--base-iso has no effect")
	s.run("agent create image").exits(1).says("--base-iso of the last build", "such.iso")
	s.ok("node-image monitor --help").omits("--registry-config", "--certificate-authority", "--skip-verification", "--namespace")
}

func TestFlagsWithoutEffectGetAWarning(t *testing.T) {
	t.Parallel()
	// In an empty directory, each command ends before it would connect to anything.
	for line, want := range map[string][]string{
		"node-image monitor --insecure -a auth.json --certificate-authority ca.pem": {"certificate-authority", "insecure", "registry-config"},
		"node-image create --skip-verification -n default --insecure":               {"namespace", "skip-verification"},
		"node-image create --yes --timeout 1m --minimal --listen :80":               {"yes", "timeout", "listen", "minimal"},
		"node-image create --boot --yes --timeout 1m --minimal --listen :80":        nil,
		"node-image create --pxe -o new.iso":                                        {"output-name"},
		"node-image create -o new.iso":                                              nil,
		"agent boot --image-url http://127.0.0.1:1/a.iso --tls --base-iso b.iso":    {"base-iso", "tls"},
		"agent create cluster --image-url http://127.0.0.1:1/a.iso --minimal":       {"minimal"},
		"agent create cluster --minimal --base-iso b.iso":                           nil,
		"cache prune --all --unused-for 1h":                                         {"unused-for"},
		"cache prune --unused-for 1h":                                               nil,
	} {
		var warned []string
		for printed := range strings.Lines(emptySite(t).run(line).stderr) {
			if name, _, found := strings.Cut(printed, " has no effect "); found {
				warned = append(warned, strings.TrimPrefix(name, "warning: --"))
			}
		}
		assert.Equal(t, want, warned, line)
	}
}

// stringLiterals returns the value of each string literal in a Go file, by its position.
func stringLiterals(t *testing.T, path string) map[token.Position]string {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
	require.NoError(t, err)
	found := map[token.Position]string{}
	for node := range ast.Preorder(file) {
		if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
			found[positions.Position(literal.Pos())], err = strconv.Unquote(literal.Value)
			require.NoError(t, err)
		}
	}
	return found
}

func allFlagNames() map[string]bool {
	names := map[string]bool{}
	for _, command := range commandTree(newApp().root()) {
		command.LocalFlags().VisitAll(func(f *pflag.Flag) { names[f.Name] = true })
	}
	return names
}

func TestEveryOptionHasAFlag(t *testing.T) {
	var declared []option.Name
	for _, text := range stringLiterals(t, filepath.Join(testenv.Root(), "internal", "util", "option", "option.go")) {
		if text != "=" {
			declared = append(declared, option.Name(text))
		}
	}
	assert.ElementsMatch(t, declared, slices.Collect(maps.Keys(flagOf)))
	flags := allFlagNames()
	for name, flag := range flagOf {
		assert.True(t, flags[flag], "no command has --%s, the flag of %s", flag, name)
		assert.Equal(t, "use --"+flag+".", withFlagNames("use "+string(name)+"."))
	}
}

func TestOptionsAreShownAsFlags(t *testing.T) {
	for text, want := range map[string]string{
		"use Options.SkipChecks=dns,ntp":                "use --skip-check dns,ntp",
		"`Options.BaseISO=release` forgets it":          "`--base-iso release` forgets it",
		"BootOptions.Allow: invalid (Discover.DNS)":     "--allow: invalid (--dns)",
		"Options.AllowSource, or BootOptions.Allow":     "--allow-source, or --allow",
		"AddNodes.OutputName=a/Options.Dir exists":      "--output-name a/Options.Dir exists",
		"cannot read /srv/Options.Dir or Options.Dir/a": "cannot read /srv/Options.Dir or Options.Dir/a",
		`C:\Gather.Keys, Discover.Sheet.csv`:            `C:\Gather.Keys, Discover.Sheet.csv`,
		"MyOptions.Dir Options.Directory fips=1":        "MyOptions.Dir Options.Directory fips=1",
	} {
		assert.Equal(t, want, withFlagNames(text))
	}
}

func TestDiscoverNamesFlagsInItsJSON(t *testing.T) {
	t.Parallel()
	s := emptySite(t)
	s.write("hosts.csv", "hostname,role,ip,mac\nsno-0,master,127.0.0.20/8,52:54:00:00:01:00\n")
	var written struct{ Confirm []string }
	s.ok("agent discover --hosts hosts.csv --output json").omits("Discover.").decode(&written)
	assert.Contains(t, strings.Join(written.Confirm, "\n"), "use --dns")
}
