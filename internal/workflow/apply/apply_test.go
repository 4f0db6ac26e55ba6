package apply

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/format/revision"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/sitetest"
	"github.com/bareboot/bareboot/pkg/config"
)

const (
	agentConfig   = config.AgentConfigFile
	installConfig = config.InstallConfigFile
)

func staticNetwork(address string) object {
	return object{
		"interfaces": []object{{
			"name": "eno1", "type": "ethernet", "ipv4": object{"enabled": true, "address": []object{{"ip": address, "prefix-length": 8}}},
		}},
	}
}

func fileOf(t *testing.T, r revision.Revision, path string) string {
	i := slices.IndexFunc(r.Update.Files, func(file revision.File) bool { return file.Path == path })
	require.GreaterOrEqual(t, i, 0, path)
	return string(r.Update.Files[i].Data)
}

func TestTheServiceChangesOnlyWhileTheInstallIsHeld(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.set(agentConfig, "hosts.0.rootDeviceHints", object{"serialNumber": "T0"})
	s.set(agentConfig, "hosts.1.hostname", "renamed")
	s.set(agentConfig, "additionalNTPSources", []string{"a.example.com", "b.example.com"})
	s.set(installConfig, "platform.baremetal.apiVIPs", []string{"127.0.113.7"})
	plan := s.mustApply()

	assert.Equal(t, []string{
		"hold: applying",
		`/clusters/c1 {"api_vips":[{"ip":"127.0.113.7"}],"ingress_vips":[{"ip":"127.0.113.6"}]}`,
		`/infra-env {"additional_ntp_sources":"a.example.com,b.example.com"}`,
		`/infra-env/hosts/h0 {"disks_selected_config":[{"id":"id-sdb","role":"install"}]}`,
		`/infra-env/hosts/h1 {"host_name":"renamed"}`,
		"new files",
	}, s.log)
	assert.Contains(t, plan.Changes, revision.Change{
		Host: "master-0", Setting: "rootDeviceHints", Action: "changed", From: "serialNumber: S0", To: "serialNumber: T0",
	})
	assert.Equal(t, []Disk{{"master-0", []string{"/dev/sdb (240 GB, serialNumber T0)"}}}, plan.Disks)
	assert.Empty(t, plan.NewImage)

	// A new database is filled from these.
	taken := s.lastTaken()
	assert.Equal(t, "serialNumber: T0\n", fileOf(t, taken, "hostconfig/master-0/root-device-hints.yaml"))
	assert.Contains(t, fileOf(t, taken, "manifests/agent-cluster-install.yaml"), "127.0.113.7")
	assert.Equal(t, "renamed", s.state().Install.Hosts[1].Name)
	assert.False(t, s.mustApply().HasWork())
}

func TestNoSecretIsShownOrSentThatTheServiceLacks(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.set(agentConfig, "hosts.1.bmc", object{"address": "redfish://127.0.0.1:1/redfish/v1/Systems/1", "username": "u", "password": "hunter22"})
	plan := s.mustApply()
	require.NotEmpty(t, plan.Changes)
	shown, _ := json.Marshal(plan)
	assert.NotContains(t, string(shown)+s.posted, "hunter22")
	for _, file := range s.lastTaken().Update.Files {
		assert.NotContains(t, string(file.Data), `"auths"`, file.Path)
	}
}

func TestRemovedValuesFallBackToTheServicesChoice(t *testing.T) {
	t.Parallel()
	s := start(t, func(files sitetest.Files) { files.Set(agentConfig, "hosts.1.role", "master") })
	s.set(agentConfig, "hosts.0.role", nil)
	s.set(agentConfig, "hosts.1.role", nil)
	s.mustApply()
	assert.Equal(t, []string{"hold: applying", `/infra-env/hosts/h1 {"host_role":"auto-assign"}`, "new files"}, s.log)
}

func TestOtherSettingsAreRegisteredAgain(t *testing.T) {
	t.Parallel()
	for setting, edit := range map[string]func(*scene){
		"networking.serviceNetwork": func(s *scene) { s.set(installConfig, "networking.serviceNetwork", []string{"172.31.0.0/16"}) },
		"provisionRequirements":     func(s *scene) { s.set(installConfig, "compute.0.replicas", 2) },
		"cpuPartitioningMode":       func(s *scene) { s.set(installConfig, "cpuPartitioningMode", "AllNodes") },
		"hardwareMinimums": func(s *scene) {
			s.set(config.SettingsFile, "hardwareMinimums", object{"master": object{"cpuCores": 2}})
		},
		"manifest a-0.yaml": func(s *scene) {
			s.set("openshift/a.yaml", "apiVersion", "v1")
			s.set("openshift/a.yaml", "kind", "Namespace")
			s.set("openshift/a.yaml", "metadata", object{"name": "a"})
		},
	} {
		t.Run(setting, func(t *testing.T) {
			s := start(t)
			edit(s)
			plan := s.mustApply()
			require.Len(t, plan.Changes, 1)
			assert.Equal(t, setting, plan.Changes[0].Setting)
			assert.Equal(t, []string{"hold: applying", "register again"}, s.log)
		})
	}
}

func TestWhatEveryImageHoldsIsNamedAndNotApplied(t *testing.T) {
	t.Parallel()
	for setting, edit := range map[string]func(*scene){
		"pullSecret": func(s *scene) {
			s.set(installConfig, "pullSecret", `{"auths":{"registry.example.com":{"auth":"YTpi"}}}`)
		},
		"proxy":            func(s *scene) { s.set(installConfig, "proxy", object{"httpProxy": "http://127.0.0.1:1"}) },
		"kernel arguments": func(s *scene) { s.set(installConfig, "fips", true) },
		"imageDigestSources": func(s *scene) {
			s.set(installConfig, "imageDigestSources", []object{{"source": "a.example.com/a", "mirrors": []string{"registry.example.com/a"}}})
		},
	} {
		t.Run(setting, func(t *testing.T) {
			s := start(t)
			edit(s)
			plan, err := s.apply()
			require.ErrorContains(t, err, "every host takes "+setting+" from its image")
			assert.Equal(t, []string{"master-0", "master-1", "master-2"}, plan.NewImage)
			assert.Empty(t, s.log)
		})
	}
}

func TestTheDifferenceIsToTheRunningInstallNotToTheLastBuild(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.set(agentConfig, "hosts.1.hostname", "renamed")
	s.build()
	assert.Len(t, s.mustApply().Changes, 1)
}

func TestNothingChangesWithoutConsentOrWithABadHint(t *testing.T) {
	t.Parallel()
	s := start(t)
	before := s.state()
	s.set(agentConfig, "hosts.1.hostname", "renamed")
	plan, err := Apply(t.Context(), s.options, true, nil)
	require.NoError(t, err)
	assert.True(t, plan.HasWork())
	declined := errors.New("no")
	_, err = Apply(t.Context(), s.options, false, func(Plan) error { return declined })
	require.ErrorIs(t, err, declined)
	for _, serial := range []string{"absent", "CD1"} {
		s.set(agentConfig, "hosts.1.rootDeviceHints", object{"serialNumber": serial})
		_, err = s.apply()
		require.ErrorContains(t, err, "the rootDeviceHints of renamed match no usable disk")
	}
	assert.Empty(t, s.log)
	assert.Equal(t, before, s.state())
}

func TestARefusedCallLeavesTheInstallHeldUntilApplySucceeds(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.refusedPath = "/clusters/c1"
	s.set(installConfig, "platform.baremetal.apiVIPs", []string{"127.0.113.7"})
	_, err := s.apply()
	require.ErrorContains(t, err, "cannot change the VIPs: api-vip is already in use; the install is on hold")
	assert.Equal(t, revision.Applying, s.hold())

	s.set(installConfig, "platform.baremetal.apiVIPs", []string{"127.0.113.5"})
	assert.Empty(t, s.mustApply().Changes)
	assert.Equal(t, "register again", s.log[len(s.log)-1])
	assert.Empty(t, s.hold())
}

func TestARefusedRegistrationIsReported(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.refusal = `level=fatal msg="Failed: Code: 400 Href:  ID: 400 Kind: Error Reason: proxy http://me:secret@proxy is invalid"`
	s.set(installConfig, "compute.0.replicas", 2)
	_, err := s.apply()
	require.ErrorContains(t, err, "cannot register the new values, so the old ones stay: proxy http://")
	assert.NotContains(t, err.Error(), "secret")
	s.refusal = ""
	assert.Len(t, s.mustApply().Changes, 1)
}

func TestAnInstallThatHasBegunIsLeftAlone(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.set(agentConfig, "hosts.1.hostname", "renamed")
	s.onRequest = func() bool {
		s.status = "preparing-for-installation"
		return true
	}
	for range 2 { // as the hold arrives, and before
		_, err := s.apply()
		require.ErrorIs(t, err, errHasBegun)
		assert.Equal(t, []string{"hold: applying"}, s.log)
	}
}

func TestNoCallIsMadeUntilTheHostHasAnswered(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.set(agentConfig, "hosts.1.hostname", "renamed")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	requests := 0
	s.onRequest = func() bool {
		s.posted = `{"format":1}` // the host's own post came just after the request
		if requests++; requests == 3 {
			cancel()
		}
		return false
	}
	_, err := Apply(ctx, s.options, false, func(Plan) error { return nil })
	require.ErrorIs(t, err, context.Canceled)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	assert.Empty(t, s.log)
}

func TestOnlyAHostWithAnotherNetworkNeedsAnImage(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.set(agentConfig, "hosts.1.networkConfig", staticNetwork("127.0.113.21"))
	plan := s.mustApply()
	assert.Equal(t, []string{"master-1"}, plan.NewImage)
	assert.False(t, plan.BootsRendezvous)
	first := s.lastTaken()
	assert.Equal(t, []revision.Outdated{{MACs: sitetest.MACs[1:2], Network: first.Hosts[1].Network}}, first.Outdated)
	assert.Equal(t, []assetdir.HostID{{Name: "master-1", MACs: sitetest.MACs[1:2]}}, s.state().Rollout.Outdated)

	// It has not booted again, so a later apply must not let it in.
	s.set(agentConfig, "hosts.2.hostname", "renamed")
	assert.Empty(t, s.mustApply().NewImage)
	assert.Equal(t, first.Outdated, s.lastTaken().Outdated)
	assert.Len(t, s.state().Rollout.Outdated, 1)
}

func TestACorrectedMACNeedsAnImageOnlyWithAStaticNetwork(t *testing.T) {
	t.Parallel()
	s := start(t, func(files sitetest.Files) {
		files.Set(agentConfig, "hosts.1.interfaces.0.macAddress", "52:54:00:bb:00:01")
		files.Set(agentConfig, "hosts.1.rootDeviceHints", object{"serialNumber": "T1"})
		files.Set(agentConfig, "hosts.2.interfaces.0.macAddress", "52:54:00:bb:00:02")
		files.Set(agentConfig, "hosts.2.networkConfig", staticNetwork("127.0.113.22"))
	})
	s.set(agentConfig, "hosts.1.interfaces.0.macAddress", sitetest.MACs[1])
	s.set(agentConfig, "hosts.2.interfaces.0.macAddress", sitetest.MACs[2])
	plan := s.mustApply()
	assert.Equal(t, []string{"master-2"}, plan.NewImage)
	assert.Contains(t, plan.Disks, Disk{"master-1", []string{"/dev/sdb (240 GB, serialNumber T1)"}})
	assert.Equal(t, "new files", s.log[len(s.log)-1])
}

func wipes(hostname, serial string) func(sitetest.Files) {
	return func(files sitetest.Files) {
		files.Set(config.SettingsFile, "nodes", []object{{"hostname": hostname, "wipeDisks": []object{{"serialNumber": serial}}}})
	}
}

func TestADiskTakenOutOfWipeDisksKeepsItsHostOut(t *testing.T) {
	t.Parallel()
	s := start(t, wipes("master-1", "DATA1"))
	s.set(config.SettingsFile, "nodes.0.wipeDisks", []object{{"serialNumber": "DATA2"}})
	plan := s.mustApply()
	assert.Equal(t, []revision.Change{
		{Host: "master-1", Setting: "wipeDisks", Action: "changed", From: "DATA1", To: "DATA2", NeedsImage: true},
	}, plan.Changes)
	assert.Equal(t, []string{"master-1"}, plan.NewImage)
	assert.Equal(t, []revision.Outdated{{MACs: sitetest.MACs[1:2], WipeDisks: "DATA2"}}, s.lastTaken().Outdated)

	s.set(config.SettingsFile, "nodes", nil)
	assert.Equal(t, []string{"master-1"}, s.mustApply().NewImage)
	assert.Equal(t, []revision.Outdated{{MACs: sitetest.MACs[1:2]}}, s.lastTaken().Outdated)
}

func TestTheWipeDisksOfTheRendezvousHostHoldTheInstall(t *testing.T) {
	t.Parallel()
	s := start(t, wipes("master-0", "DATA1"))
	s.set(config.SettingsFile, "nodes", nil)
	assert.Equal(t, []string{"master-0"}, s.mustApply().NewImage)
	assert.Equal(t, revision.AwaitsImage, s.hold())
}

func TestTheWipeDisksOfAHostOfTheBMCFileAloneHoldTheInstall(t *testing.T) {
	t.Parallel()
	s := start(t, wipes("master-1", "DATA1"), func(files sitetest.Files) {
		files.Set(agentConfig, "hosts", nil).Set(config.BMCFile, "defaults", object{"username": "u", "password": "p"})
		var hosts []object
		for i, mac := range sitetest.MACs {
			hosts = append(hosts, object{"hostname": fmt.Sprint("master-", i), "macAddress": mac, "address": fmt.Sprint("https://127.0.0.1:", i+1)})
		}
		files.Set(config.BMCFile, "hosts", hosts)
	})
	s.set(config.SettingsFile, "nodes", nil)
	plan := s.mustApply()
	assert.True(t, plan.Has("wipeDisks"))
	assert.Equal(t, []string{"master-0", "master-1", "master-2"}, plan.NewImage)
	assert.Equal(t, revision.AwaitsImage, s.hold())
	assert.Len(t, s.state().Rollout.Outdated, 3)
}

func TestACorrectedMACWithWipeDisksNeedsAnImageForThatHostOnly(t *testing.T) {
	t.Parallel()
	s := start(t, wipes("master-1", "DATA1"), func(files sitetest.Files) {
		files.Set(agentConfig, "hosts.1.interfaces.0.macAddress", "52:54:00:bb:00:01")
	})
	s.set(agentConfig, "hosts.1.interfaces.0.macAddress", sitetest.MACs[1])
	assert.Equal(t, []string{"master-1"}, s.mustApply().NewImage)
	assert.Contains(t, s.lastTaken().Outdated, revision.Outdated{MACs: sitetest.MACs[1:2], WipeDisks: "DATA1"})
}

func TestAReplacedServerLeavesTheCluster(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.set(agentConfig, "hosts.2.interfaces.0.macAddress", "52:54:00:bb:00:02")
	s.mustApply()
	assert.Equal(t, []string{"hold: applying", "register again"}, s.log)
	assert.Equal(t, []revision.Outdated{{MACs: sitetest.MACs[2:], IsRemoved: true}}, s.lastTaken().Outdated)

	s.set(agentConfig, "hosts.2.interfaces.0.macAddress", sitetest.MACs[2])
	s.mustApply()
	assert.Equal(t, []revision.Outdated{{MACs: sitetest.MACs[2:]}, {MACs: []string{"52:54:00:bb:00:02"}, IsRemoved: true}},
		s.lastTaken().Outdated, "the second server may still be booting")
}

func TestANewImageKeepsOutWhatApplyHasOutdated(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.set(agentConfig, "hosts.0.networkConfig.dns-resolver.config.server", []string{"127.0.113.2"})
	s.set(agentConfig, "hosts.1.networkConfig", staticNetwork("127.0.113.21"))
	s.set(agentConfig, "hosts.2.hostname", nil)
	assert.Equal(t, []string{"master-0", "master-1", sitetest.MACs[2]}, s.mustApply().NewImage)

	s.set(agentConfig, "hosts.1.networkConfig", staticNetwork("127.0.113.31"))
	s.build()
	built, _, err := assetdir.ReadRevision(s.options.Dir)
	require.NoError(t, err)
	assert.Equal(t, []revision.Outdated{
		{MACs: sitetest.MACs[:1], Network: built.Hosts[0].Network},
		{MACs: sitetest.MACs[1:2], Network: built.Hosts[1].Network},
		{MACs: sitetest.MACs[2:], OldName: "master-2"},
	}, built.Outdated)
}

func TestEveryDiskThatMayBeErasedIsShown(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.set(agentConfig, "hosts.0.rootDeviceHints", nil)
	plan := s.mustApply()
	assert.Equal(t, []Disk{{"master-0", []string{"/dev/sda (240 GB, serialNumber S0)", "/dev/sdb (240 GB, serialNumber T0)"}}}, plan.Disks)
	assert.True(t, plan.RegistersAgain)
}

func TestASlowRegistrationIsNotTakenForARefusedOne(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.status = ""
	s.set(agentConfig, "hosts.1.hostname", "renamed")
	screen := assistedtest.StartScreen(t, s.state().Install.RendezvousIP.String(), s.state().Identity.Tokens.Status())
	_, err := s.apply()
	require.ErrorIs(t, err, errRegistering)

	screen.Report("41-registration", "PROBLEM: cannot register the cluster, still trying: no")
	plan := s.mustApply()
	assert.True(t, plan.BootsRendezvous)
	assert.False(t, plan.CanHold)
}

func TestARendezvousHostWithAnotherNetworkIsHeldUntilItBoots(t *testing.T) {
	t.Parallel()
	s := start(t)
	const server = "hosts.0.networkConfig.dns-resolver.config.server"
	s.set(agentConfig, server, []string{"127.0.113.2"})
	s.set(agentConfig, "hosts.1.hostname", "renamed")
	plan := s.mustApply()
	assert.True(t, plan.BootsRendezvous)
	assert.Equal(t, []string{"master-0"}, plan.NewImage)
	assert.Equal(t, []string{"hold: image"}, s.log)
	assert.True(t, s.state().Rollout.IsOutdated(sitetest.MACs[:1]))

	s.set(agentConfig, server, []string{"127.0.113.1"})
	s.mustApply()
	assert.Empty(t, s.hold())
	assert.Empty(t, s.state().Rollout.Outdated)
}

func TestWithoutAServiceOnlyTheRendezvousHostCanBeRepaired(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.status = ""
	_, err := s.apply()
	require.ErrorIs(t, err, errUnregistered)
	s.set(installConfig, "compute.0.replicas", 2)
	assert.Equal(t, []string{"master-0"}, s.mustApply().NewImage)

	require.NoError(t, s.server.Close())
	s.set(agentConfig, "hosts.1.hostname", "renamed")
	_, err = s.apply()
	require.ErrorIs(t, err, errUnreachable)
	s.set(agentConfig, "hosts.0.interfaces.0.macAddress", "52:54:00:bb:00:00")
	assert.Equal(t, []string{"master-0"}, s.mustApply().NewImage)
}

func TestAnImageOfTheFirstReleaseIsRefused(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.posted = ""
	require.NoError(t, os.Remove(assetdir.Path(s.options.Dir, assetdir.RevisionFile)))
	_, err := s.apply()
	require.ErrorIs(t, err, errOldImage)
	require.NoError(t, s.server.Close())
	_, err = s.apply()
	require.ErrorIs(t, err, errOldImage)
}
