package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/testutil/bmctest"
	"github.com/bareboot/bareboot/internal/testutil/releasetest"
)

// TestScript runs the stories in testdata/script. testdata/README.md describes their commands.
func TestScript(t *testing.T) {
	t.Parallel()
	commands := map[string]func(*testscript.TestScript, bool, []string){
		"bareboot": negatable(script.bareboot), "says": negatable(script.says), "has": negatable(script.has),
		"fails-cleanly": plain(script.failsCleanly), "external": plain(script.external),
		"example": plain(script.example), "release": plain(script.release), "base-iso": plain(script.baseISO),
		"locked-registry": plain(script.lockedRegistry), "fake-bmc": plain(script.fakeBMC), "boots": plain(script.boots),
		"set": plain(script.set), "replace": plain(script.replace), "truncate": plain(script.truncate),
		"embedded": plain(script.embedded), "json": plain(script.json), "no-secrets": plain(script.noSecrets),
	}
	testscript.Run(t, testscript.Params{Dir: "testdata/script", Cmds: commands, Setup: func(env *testscript.Env) error {
		t := env.T().(testing.TB)
		env.Values[siteKey{}] = &site{t: t, dir: env.WorkDir, cache: t.TempDir()}
		env.Values[bmcsKey{}] = map[string]*bmctest.BMC{}
		env.Vars = append(env.Vars, deadProxy...)
		env.Setenv("REGISTRY", common.registry)
		env.Setenv("BMC_PASSWORD", bmctest.Password)
		return nil
	}})
}

type (
	siteKey struct{}
	bmcsKey struct{}
)

// script has the custom commands. They run bareboot through site.command, like every other test.
type script struct {
	*testscript.TestScript
	site *site
}

func negatable(run func(script, bool, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, isNegated bool, args []string) {
		run(script{ts, ts.Value(siteKey{}).(*site)}, isNegated, args)
	}
}

func plain(run func(script, []string)) func(*testscript.TestScript, bool, []string) {
	return negatable(func(s script, isNegated bool, args []string) {
		if isNegated {
			s.Fatalf("this command cannot be negated")
		}
		run(s, args)
	})
}

func (s script) print(stdout, stderr string) {
	_, _ = io.WriteString(s.Stdout(), stdout)
	_, _ = io.WriteString(s.Stderr(), stderr)
}

func (s script) output() string { return s.ReadFile("stdout") + s.ReadFile("stderr") }

func (s script) run(code string, args []string) result {
	r := s.site.run("", args...)
	s.print(r.stdout, r.stderr)
	if strconv.Itoa(r.code) != code {
		s.Fatalf("the exit code is %d, not %s", r.code, code)
	}
	return r
}

func (s script) bareboot(isNegated bool, args []string) {
	if isNegated {
		s.run("1", args)
		return
	}
	s.run("0", args)
}

func (s script) failsCleanly(args []string) {
	before := s.site.files()
	r := s.run(args[0], args[1:])
	if count := strings.Count(r.stderr, "error: "); count != 1 {
		s.Fatalf("%d errors were printed, not one", count)
	}
	s.match(r.all(), true, []string{examplePullAuth})
	require.Equal(s.site.t, before, s.site.files())
}

func (s script) external(args []string) { s.print(external(s.site.t, args[0], args[1:]...), "") }

func (s script) match(text string, isNegated bool, parts []string) {
	if len(parts) == 0 {
		s.Fatalf("no text was given")
	}
	for _, part := range parts {
		switch found := containsWrapped(text, part); {
		case found && isNegated:
			s.Fatalf("unexpected %q in:\n%s", part, text)
		case !found && !isNegated:
			s.Fatalf("no %q in:\n%s", part, text)
		}
	}
}

func (s script) says(isNegated bool, args []string) { s.match(s.output(), isNegated, args) }

func (s script) has(isNegated bool, args []string) { s.match(s.ReadFile(args[0]), isNegated, args[1:]) }

func (s script) noSecrets([]string) {
	id := s.site.state().Identity
	s.match(s.output(), true, []string{id.Tokens.User, id.Tokens.Agent, id.Tokens.Watcher, id.KubeadminHash, id.KubeadminPassword})
}

func (s script) json(args []string) {
	var value any
	s.Check(json.Unmarshal([]byte(s.ReadFile("stdout")), &value))
	for key := range strings.SplitSeq(args[0], ".") {
		index, err := strconv.Atoi(key)
		if list, isList := value.([]any); isList && err == nil && index < len(list) && -index <= len(list) {
			value = list[(index+len(list))%len(list)]
			continue
		}
		fields, _ := value.(object)
		value = fields[key]
	}
	if found := fmt.Sprint(value); found != args[1] {
		s.Fatalf("%s is %s, not %s", args[0], found, args[1])
	}
}

func (s script) embedded(args []string) {
	content, exists := s.site.systemOf(agentISO).files[args[0]]
	if !exists {
		s.Fatalf("the ISO has no %s", args[0])
	}
	s.print(content, "")
}

func (s script) example(args []string) {
	for _, name := range []string{"install-config.yaml", "agent-config.yaml", "bareboot.yaml", "release.lock"} {
		s.Check(os.RemoveAll(s.site.path(name)))
	}
	s.site.copyExample(args[0])
	if len(args) > 1 && args[1] == "-loopback" {
		s.site.moveToLoopback()
	}
}

func (s script) release(args []string) {
	if args[0] != "-wrong-checksum" {
		s.site.useRelease(args[0], args[1:]...)
		return
	}
	pushed := pushRelease(s.site.t, releasetest.Release{Version: args[1], ListedSHA256: strings.Repeat("0", 64)})
	s.site.set("bareboot.yaml", "release", pushed.ByTag)
}

func (s script) baseISO(args []string) { s.site.write(args[1], s.ReadFile(baseISO(s.site.t, args[0]))) }

func (s script) lockedRegistry(args []string) {
	server := httptest.NewServer(releasetest.WithLogin(releasetest.NewRegistry(s.site.t.TempDir()), "user", "other"))
	s.Defer(server.Close)
	s.Setenv(args[0], server.Listener.Addr().String())
}

func (s script) bmcs() map[string]*bmctest.BMC { return s.Value(bmcsKey{}).(map[string]*bmctest.BMC) }

func (s script) fakeBMC(args []string) {
	name := args[0]
	s.bmcs()[name] = bmctest.Plain("SN-"+name, args[1:]...)
	s.Setenv(name, serveBMC(s.site.t, s.bmcs()[name]))
	s.Setenv("IMAGE_URL", fileServer(s.site.t, withRanges))
}

func (s script) boots(args []string) {
	if count := len(s.bmcs()[args[0]].State().Boots); strconv.Itoa(count) != args[1] {
		s.Fatalf("%s was booted %d times, not %s", args[0], count, args[1])
	}
}

func (s script) set(args []string) {
	var value any
	s.Check(yaml.Unmarshal([]byte(strings.Join(args[2:], " ")), &value))
	s.site.set(args[0], args[1], value)
}

func (s script) replace(args []string) { s.site.replace(args[0], args[1], args[2]) }

func (s script) truncate(args []string) {
	text := s.site.read(args[0])
	s.site.write(args[0], text[:len(text)/2])
}
