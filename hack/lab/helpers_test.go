//go:build lab && linux

package lab_test

import (
	"bytes"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bareboot/bareboot/hack/lab"
)

type scene struct {
	*lab.Lab
	t *testing.T
}

// inLab runs a scenario in a lab of its own, on a copy of an example if one is named.
func inLab(t *testing.T, example string, options lab.Options, scenario func(scene)) {
	if !lab.IsIsolated() {
		// Under emulation each guest takes a core, so a scenario with several runs alone.
		if !strings.HasPrefix(t.Name(), "TestMany") {
			t.Parallel()
		}
		command, err := lab.Isolate(t.Context(), "-test.run=^"+t.Name()+"$", "-test.timeout=1h")
		if err != nil {
			t.Fatal(err)
		}
		command.Env = append(command.Env, "LAB_DIR="+t.TempDir())
		output, err := command.CombinedOutput()
		t.Logf("%s", output)
		if err != nil {
			t.Fatal(err)
		}
		return
	}
	log.SetFlags(log.Ltime)
	l, err := lab.Start(t.Context(), os.Getenv("LAB_DIR"), options)
	s := scene{l, t}
	s.must(err)
	defer s.showLogsOnFailure()
	if example != "" {
		s.must(l.UseExample(example))
	}
	scenario(s)
}

func (s scene) showLogsOnFailure() {
	if !s.t.Failed() {
		return
	}
	logs, _ := filepath.Glob(filepath.Join(s.Dir, "guest-*", "*.log"))
	for _, path := range logs {
		text, _ := os.ReadFile(path)
		s.t.Logf("the end of %s:\n%s", path, text[max(len(text)-6000, 0):])
	}
}

func (s scene) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// bareboot runs a command that must succeed, and returns its output.
func (s scene) bareboot(arguments ...string) string {
	s.t.Helper()
	return s.start(arguments...)()
}

// start runs a command in the background. The returned function waits for it to succeed, and returns its output.
func (s scene) start(arguments ...string) func() string {
	s.t.Helper()
	var output bytes.Buffer
	command := s.Command(arguments...)
	command.Stdout, command.Stderr = &output, &output
	s.must(command.Start())
	return func() string {
		s.t.Helper()
		err := command.Wait()
		log.Print(output.String())
		s.must(err)
		return output.String()
	}
}

// fails runs a command that must end with an exit code, and returns its output.
func (s scene) fails(code int, arguments ...string) string {
	s.t.Helper()
	command := s.Command(arguments...)
	command.Stdout, command.Stderr = nil, nil
	output, _ := command.CombinedOutput()
	log.Print(string(output))
	if command.ProcessState.ExitCode() != code {
		s.t.Fatalf("%s, want exit code %d", command.ProcessState, code)
	}
	return string(output)
}

func (s scene) createImage() string {
	s.t.Helper()
	s.bareboot("agent", "create", "image")
	return filepath.Join(s.Assets(), "agent.x86_64.iso")
}

// boot powers a server on, with an image in its CD drive unless that is "".
func (s scene) boot(machine lab.Machine, image string) *lab.Guest {
	s.t.Helper()
	guest, err := s.Add(machine)
	s.must(err)
	if image != "" {
		s.must(guest.Insert(image))
	}
	s.must(guest.PowerOn())
	return guest
}

func (s scene) await(guest *lab.Guest, patterns ...string) {
	s.t.Helper()
	for _, pattern := range patterns {
		match, err := guest.Await(pattern)
		s.must(err)
		log.Printf("guest %d: %s", guest.Number, match[max(len(match)-120, 0):])
	}
}

func (s scene) ssh(address, command string) string {
	s.t.Helper()
	output, err := s.SSH(address, command)
	if err != nil {
		s.t.Fatalf("%s: %v: %s", command, err, output)
	}
	return output
}

func (s scene) contains(text string, parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func (s scene) counts(text, part string, want int) {
	s.t.Helper()
	if got := strings.Count(text, part); got != want {
		s.t.Errorf("%q appears %d times, want %d", part, got, want)
	}
}
