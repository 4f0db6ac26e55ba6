package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
)

var record = flag.String("record", "", "write what the command line offers and stores to testdata/*/`VERSION`.txt")

// TestTheCommandLineOnlyGrows lists the commands and flags, and then the exit codes, served paths and JSON keys that
// some scenarios show. The list must hold every line that was recorded for a release.
func TestTheCommandLineOnlyGrows(t *testing.T) {
	t.Parallel()
	f := &facts{lines: map[string]bool{}}
	root := newApp().root()
	root.InitDefaultCompletionCmd()
	f.addCommand(root)
	scenarios := map[string]func(*testing.T){
		"files": f.showFiles, "serve": f.showServe, "boot": f.showBoot, "install": f.showInstall, "nodes": f.showNodes,
		"init": f.showInit, "air gap": f.showAirGap, "apply": f.showApply, "fleet": f.showFleet, "day 2": f.showDay2, "wipe": f.showWipe,
	}
	var group sync.WaitGroup
	for name, scenario := range scenarios {
		group.Go(func() { t.Run(name, scenario) })
	}
	group.Wait()
	f.holdReleases(t, "testdata/compat")
}

// holdReleases requires every line of the records in a directory.
func (f *facts) holdReleases(t *testing.T, dir string) {
	if *record != "" {
		text := strings.Join(slices.Sorted(maps.Keys(f.lines)), "\n") + "\n"
		require.NoError(t, os.WriteFile(filepath.Join(dir, *record+".txt"), []byte(text), 0o644))
	}
	releases, _ := filepath.Glob(dir + "/*.txt")
	require.NotEmpty(t, releases)
	for _, release := range releases {
		text, err := os.ReadFile(release)
		require.NoError(t, err)
		for line := range strings.Lines(string(text)) {
			if line := strings.TrimSpace(line); !f.lines[line] {
				t.Errorf("%s has this, and the program no longer does: %s", release, line)
			}
		}
	}
}

// facts is a set of lines that describe the command line.
type facts struct {
	mutex sync.Mutex
	lines map[string]bool
}

func (f *facts) add(format string, args ...any) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.lines[fmt.Sprintf(format, args...)] = true
}

func (f *facts) addCommand(command *cobra.Command) {
	f.add("command %s", command.CommandPath())
	addFlag := func(flag *pflag.Flag) {
		f.add("flag %s --%s %s %q", command.CommandPath(), flag.Name, flag.Value.Type(), flag.DefValue)
		if flag.Shorthand != "" {
			f.add("flag %s --%s -%s", command.CommandPath(), flag.Name, flag.Shorthand)
		}
	}
	command.LocalFlags().VisitAll(addFlag)
	command.InheritedFlags().VisitAll(addFlag)
	for _, child := range command.Commands() {
		f.addCommand(child)
	}
}

// enumeratedKeys have values that programs compare with constants.
var enumeratedKeys = []string{"check", "id", "medium", "outcome", "phase", "purpose", "severity"}

func (f *facts) addValue(source, path string, value any) {
	switch value := value.(type) {
	case object:
		for key, child := range value {
			f.addValue(source, path+"."+key, child)
			isReportID := path+"."+key == ".id" // it holds the time
			if slices.Contains(enumeratedKeys, key) && !isReportID {
				f.add("json %s: %s.%s = %q", source, path, key, child)
			}
		}
	case []any:
		f.add("json %s: %s array", source, path)
		for _, child := range value {
			f.addValue(source, path+"[]", child)
		}
	case float64:
		f.add("json %s: %s number", source, path)
	case string, bool:
		f.add("json %s: %s %T", source, path, value)
	}
}

func (f *facts) addJSON(t testing.TB, source, text string) {
	t.Helper()
	var value any
	require.NoError(t, json.Unmarshal([]byte(text), &value), "%s: %s", source, text)
	f.addValue(source, "", value)
}

// addOutput runs a command with JSON output. The outcome names the situation, for the exit code.
func (f *facts) addOutput(s *site, outcome, command string, arguments ...string) {
	s.t.Helper()
	f.addResult(outcome, command, s.run(command+" --output json", arguments...))
}

func (f *facts) addResult(outcome, command string, r result) {
	r.t.Helper()
	r.t.Logf("%s (%s): exit code %d\n%s", command, outcome, r.code, r.stderr)
	f.add("exit %s: %s = %d", command, outcome, r.code)
	if r.stdout != "" {
		f.addJSON(r.t, command, r.stdout)
	}
}
