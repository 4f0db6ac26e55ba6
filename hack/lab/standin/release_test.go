package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBackportAppliesOnlyToItsOwnBranch(t *testing.T) {
	for r, want := range map[release]bool{
		{4, 17, 56}: false, {4, 18, 31}: false, {4, 18, 33}: true,
		{4, 19, 0}: false, {4, 20, 6}: true, {4, 21, 0}: true, {5, 0, 0}: true,
	} {
		assert.Equal(t, want, r.resumesRegistration(), r)
	}
}

func TestOverridesAreDecodedStrictly(t *testing.T) {
	const policy = `{"fips": true, "additionalTrustBundlePolicy": "Always"}`
	assert.ErrorContains(t, release{4, 18, 17}.checkOverrides(policy), "additionalTrustBundlePolicy")
	assert.NoError(t, release{4, 18, 20}.checkOverrides(policy))
	assert.ErrorContains(t, release{5, 0, 0}.checkOverrides(`{"publish": "External"}`), "publish")
	assert.Error(t, release{4, 14, 1}.checkOverrides(`{"platform": {"external": {"cloudControllerManager": "External"}}}`))
}

func TestOldClientsDropVIPListsAndOtherExternalPlatforms(t *testing.T) {
	var lists, external manifest
	lists.Spec.APIVIPs = []string{"192.0.2.5"}
	assert.ErrorContains(t, release{4, 14, 60}.checkPlatform(lists), "apiVIP")
	assert.NoError(t, release{4, 15, 0}.checkPlatform(lists))
	external.Spec.PlatformType = "External"
	external.Spec.External.PlatformName = "acme"
	assert.ErrorContains(t, release{4, 15, 60}.checkPlatform(external), "oci")
	assert.NoError(t, release{4, 16, 0}.checkPlatform(external))
}

func TestTheInstallerTakesOnlyRegistriesAndWholeRepositories(t *testing.T) {
	for name, isTaken := range map[string]bool{
		"docker.io": true, "docker.io/library/nginx": true, "10.0.0.2:5000/a": true, "docker.io/library": false, "*.a.io": false, "a/b": false,
	} {
		assert.Equal(t, isTaken, checkMirrorNames("[[registry]]\nlocation = '"+name+"'\n") == nil, name)
	}
}
