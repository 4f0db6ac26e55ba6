package main

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// failure requires that stdout is one JSON document, whose error has the command's exit code.
func (r result) failure() failure {
	r.t.Helper()
	var document struct{ Error failure }
	r.decode(&document)
	require.NotZero(r.t, r.code, r.all())
	assert.Equal(r.t, r.code, document.Error.ExitCode, r.all())
	assert.NotEmpty(r.t, document.Error.Message)
	return document.Error
}

func TestEveryCommandFailsInJSON(t *testing.T) {
	t.Parallel()
	s := emptySite(t)
	for _, command := range commandTree(newApp().root()) {
		line := strings.TrimPrefix(command.CommandPath(), "bareboot")
		assert.Contains(t, s.run(line+" --unknown -o json").failure().Message, "--unknown", line)
		if command.Flags().Lookup("output") == nil {
			continue
		}
		if r := emptySite(t).run(line + " --output=json"); r.code != 0 {
			r.failure()
		} else {
			r.decode(new(object))
		}
	}
}

func TestAnErrorInJSONHasItsHintAndDiagnostics(t *testing.T) {
	t.Parallel()
	s := newSite(t, "single-node")
	assert.Equal(t, "did you mean status?", s.run("agent statsu --output json").failure().Hint)
	s.replace("agent-config.yaml", "role: master", "role: mater")
	assert.Equal(t, "agent-config.yaml", s.run("agent create image -ojson").failure().Diagnostics[0].File)

	var validated struct{ Diagnostics []object }
	r := s.run("agent validate -o json")
	r.failure()
	r.decode(&validated)
	assert.NotEmpty(t, validated.Diagnostics)
}

func TestAnInterruptInJSON(t *testing.T) {
	t.Parallel()
	var stdout bytes.Buffer
	command := newBuiltSite(t).command("agent wait-for install-complete -o json")
	command.Stdout = &stdout
	stderr, err := command.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	wait := watchOutput(t, command, stderr)
	wait.await("Cluster ")
	require.NoError(t, wait.Signal(os.Interrupt))
	r := result{t: t, code: wait.finish().code, stdout: stdout.String()}
	assert.Equal(t, failure{Message: "interrupted", ExitCode: exitInterrupt}, r.failure())
}

func TestDashOIsTheFormatOnlyForAFormat(t *testing.T) {
	for line, want := range map[string]string{
		"create -o json":             "create --output=json",
		"create -o=JSON --boot":      "create --output=JSON --boot",
		"create -ro json":            "create -r --output=json",
		"create -o a.iso -ojson":     "create -o a.iso --output=json",
		"create -o yaml":             "create --output=yaml",
		"create --output-name json":  "create --output-name json",
		"create -o json.iso -o":      "create -o json.iso -o",
		"inspect -o text -- -o json": "inspect --output=text -- -o json",
	} {
		assert.Equal(t, want, strings.Join(spellOutFormat(strings.Fields(line)), " "))
	}
}

func TestNodeImageTakesDashOJSON(t *testing.T) {
	t.Parallel()
	r := newRack(t)
	r.build()
	_, kubeconfig := r.joinable(rackCluster, "own")
	r.write("nodes-config.yaml", nodesConfig("worker-1 127.0.0.9"))
	var written struct{ Files []string }
	r.ok("node-image create -o json --kubeconfig", kubeconfig).decode(&written)
	assert.Equal(t, []string{nodeISO}, written.Files)

	r.ok("agent inspect", nodeISO).says("match this directory's files")
	r.replace("nodes-config.yaml", "127.0.0.9", "127.0.0.10")
	r.ok("agent inspect", nodeISO).says("host worker-1 networkConfig", "127.0.0.9 in the image, now 127.0.0.10")
}
