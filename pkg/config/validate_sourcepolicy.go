package config

import (
	"fmt"
	"maps"

	"github.com/bareboot/bareboot/internal/format/mirror"
)

// checkSourcePolicies names each sourcePolicy that the cluster will not get, and
// a manifest in openshift/ whose policy the cluster's own mirrors contradict.
func (c *checker) checkSourcePolicies() {
	usersBlocks := map[string]bool{}
	for _, file := range c.ExtraManifests {
		maps.Copy(usersBlocks, mirror.Blocks(file.Data))
	}
	for i, source := range c.Install.ImageDigestSources {
		if len(source.Mirrors) == 0 {
			continue
		}
		at := inInstall("imageDigestSources").index(i)
		liveOnly := func(reason, remedy string) {
			c.advise(idNoEffect, at.key("sourcePolicy"),
				"this applies during the install but does not reach the cluster, because "+reason, remedy)
		}
		canBlock := mirror.Rule{Source: source.Source, Mirrors: source.Mirrors}.CanBlock()
		isBlocked, isUsers := usersBlocks[source.Source]
		switch {
		case isBlocked && (!canBlock || !c.release.HasDigestMirrorSet()):
			c.willFail(idSourcePolicy, at.key("source"),
				fmt.Sprintf("a manifest in openshift/ blocks %s, which the cluster's own mirrors allow, and the two must agree",
					source.Source),
				"remove mirrorSourcePolicy from that manifest")
		case source.SourcePolicy != mirror.NeverContactSource:
		case !c.release.HasDigestMirrorSet():
			liveOnly(fmt.Sprintf("release %s writes an ImageContentSourcePolicy, which has no such setting", c.release),
				"use 4.16 or later")
		case !canBlock:
			liveOnly("the source is one of its own mirrors", "remove it from mirrors")
		case isUsers && !isBlocked:
			liveOnly("a manifest in openshift/ allows this source, and the two must agree",
				"add mirrorSourcePolicy: NeverContactSource there")
		}
	}
}
