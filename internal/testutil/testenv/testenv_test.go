package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

// outcome records how a helper would end a test.
type outcome struct {
	testing.TB
	ended string
}

func (o *outcome) Skipf(string, ...any)  { o.end("skipped") }
func (o *outcome) Fatalf(string, ...any) { o.end("failed") }

func (o *outcome) end(how string) {
	if o.ended == "" {
		o.ended = how
	}
}

func TestAMissingProgramFailsOnlyWhereItIsRequired(t *testing.T) {
	for setting, want := range map[string]string{"": "skipped", "required": "failed"} {
		t.Setenv("BAREBOOT_TEST_PROGRAMS", setting)
		o := &outcome{TB: t}
		Program(o, "no-such-program")
		assert.Equal(t, want, o.ended)
	}
}

func TestMissingDataFailsOnlyWhereTheDirectoryExists(t *testing.T) {
	t.Setenv("CI", "true")
	want := "skipped"
	if _, err := os.Stat(dataDirectory()); err == nil {
		want = "failed"
	}
	o := &outcome{TB: t}
	SharedData(o, "no-such-file")
	assert.Equal(t, want, o.ended)
	assert.FileExists(t, filepath.Join(Root(), "go.mod"))
}

func TestSetYAML(t *testing.T) {
	const text = "a: [{b: 1}]\nc: 2\n"
	assert.YAMLEq(t, "{a: [{b: x}], c: 2}", SetYAML(t, text, "a.0.b", "x"))
	assert.YAMLEq(t, "{a: [{b: 1}, {d: 3}], c: 2}", SetYAML(t, text, "a.1.d", 3))
	assert.YAMLEq(t, "{a: [{b: 1}]}", SetYAML(t, text, "c", nil))
}

func TestLargeClusterHasDistinctHosts(t *testing.T) {
	files := LargeCluster(300)
	var agent struct{ Hosts []struct{ Interfaces any } }
	require.NoError(t, yaml.Unmarshal([]byte(files["agent-config.yaml"]), &agent))
	distinct := map[string]bool{}
	for _, host := range agent.Hosts {
		distinct[fmt.Sprint(host.Interfaces)] = true
	}
	assert.Len(t, distinct, 300)
	assert.Contains(t, files["install-config.yaml"], "replicas: 297")
}
