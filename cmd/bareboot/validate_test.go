package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bareboot/bareboot/pkg/config"
)

func TestValidateReportsAllFilesAtOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, "three-node")
	assert.Empty(t, s.ok("agent validate --strict").stdout)
	s.replace("install-config.yaml", "baseDomain", "baseDomian")
	s.replace("agent-config.yaml", "role: master", "role: mater")
	s.run("agent validate").exits(1).says(`install-config.yaml:5:1: warning: baseDomian: `, `did you mean "baseDomain"?`,
		`agent-config.yaml:11:11: error: hosts[0].role: "mater" is not allowed; did you mean "master"?`)
	var reply struct {
		Valid       bool
		Diagnostics config.Diagnostics
	}
	s.run("agent validate --output json").exits(1).decode(&reply)
	assert.False(t, reply.Valid)
	assert.Equal(t, config.Position{File: "agent-config.yaml", Line: 11, Column: 11}, reply.Diagnostics[len(reply.Diagnostics)-3].Position)
	assert.NoDirExists(t, s.path(".bareboot"))
}

func TestStrictStopsOnlyOnWhatWillFail(t *testing.T) {
	t.Parallel()
	s := newSite(t, "single-node")
	s.set("agent-config.yaml", "hosts.0.rootDeviceHints.deviceName", "/dev/sda")
	s.ok("agent validate --strict").says("[unstable-disk-name]")
	s.set("agent-config.yaml", "hosts.0.networkConfig.routes", nil)
	s.ok("agent validate").says("so the install will fail")
	s.ok("agent create image").says("no default route")
	s.run("agent validate --strict").exits(1)
	s.ok("agent validate --strict --skip-check no-default-route")
}

func TestTemplateIsValid(t *testing.T) {
	t.Parallel()
	s := emptySite(t)
	s.ok("agent create agent-config-template --dir new")
	s.ok("agent create agent-config-template --dir new").says("is left as it is").omits("error")
}

func TestSchemas(t *testing.T) {
	t.Parallel()
	s := emptySite(t)
	var schema struct{ Properties object }
	s.ok("schema agent-config.yaml").decode(&schema)
	assert.Contains(t, schema.Properties, "rendezvousIP")
	s.run("schema other").exits(1).says("install-config")
}

func TestMisspeltCommandFails(t *testing.T) {
	t.Parallel()
	emptySite(t).run("agent create imag").exits(1).says("did you mean image")
}
