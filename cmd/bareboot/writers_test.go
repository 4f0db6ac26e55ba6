package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/logfile"
	"github.com/bareboot/bareboot/internal/testutil/assistedtest"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
)

// These are the directories and the servers that the sweeps start from.

func inExample(t *testing.T) writer { return writer{site: newSite(t, "single-node"), isRandom: true} }

func inSheetOfMany(t *testing.T) writer { return writer{site: withExampleSheet(t)} }

func inSheetOfOne(t *testing.T) writer {
	s := withExampleSheet(t)
	s.write("hosts.csv", "hostname,mac,ip\nsno,52:54:00:00:01:00,127.0.111.20/24\n")
	return writer{site: s, line: " --name sno --domain example.com --gateway 127.0.111.1 --dns 127.0.111.1"}
}

func inEditedSheet(t *testing.T) writer {
	s := withExampleSheet(t)
	s.ok(initLine + " --release 4.20.2 --dir sites")
	s.replace("hosts.csv", "ntp.example.com", "time.example.com")
	return writer{site: s}
}

// inBundle adds a release to a bundle, which must keep the image that it has.
func inBundle(t *testing.T) writer {
	g := newAirGap(emptySite(t))
	g.bundle = g.path("ocp")
	image, _ := g.source.PushImage("tools/small:1", 100)
	g.create("--image", image).exits(0)
	return writer{site: g.site, line: g.createArguments() + " --release 4.20.2", afterFault: func() { g.ok("bundle verify", g.bundle) }}
}

func inAirGap(t *testing.T) writer {
	return writer{site: newAirGap(newSite(t, "single-node")).cutOff().site, isRandom: true}
}

// inEditedInstall has a rendezvous host that does not answer, and gets another network. That is all that needs no service.
func inEditedInstall(t *testing.T) writer {
	s := newSite(t, "single-node")
	s.replace("agent-config.yaml", "192.168.111.20", assistedtest.Address())
	s.moveToLoopback()
	s.build()
	s.set("agent-config.yaml", "hosts.0.networkConfig.interfaces.0.mtu", 1400)
	return writer{site: s, onceDone: "cannot read the service"}
}

// inTwoStores has the identities already, which take long to make.
func inTwoStores(t *testing.T) writer {
	f := newStores(t, "a", "b")
	for _, s := range f.byName {
		s.ok("agent create certificates")
	}
	return writer{site: f.site, isRandom: true}
}

// inInstalled has a worker without a BMC.
func inInstalled(t *testing.T) writer {
	s := newSite(t, "three-node")
	s.moveToLoopback()
	s.build()
	s.editState(func(state *assetdir.State) {
		state.Install.IngressCA, state.Install.ClusterID = "installed", kubetest.ClusterID
	})
	worker := kubetest.Node("worker-0", "worker", "127.0.0.9")
	worker["metadata"].(object)["uid"] = "worker-0"
	pod := kubetest.New("v1", "Pod", "shop/agent", object{"spec": object{"nodeName": "worker-0"}})
	objects := append(runningCluster(rackCluster, "4.20.2", "unused"), worker, ownedBy(pod, "DaemonSet", "agent"))
	api, kubeconfig := kubetest.Start(t, objects...)
	s.env = append(s.env, "KUBECONFIG="+kubeconfig)
	return writer{site: s, reset: func() { require.NoError(t, api.Apply(worker)) }}
}

func inFullLog(t *testing.T) writer {
	r := newSingleNode(t)
	r.build()
	r.write(logfile.Current, "")
	require.NoError(t, os.Truncate(r.path(logfile.Current), 8<<20))
	return writer{site: r.site, isRandom: true}
}

// inRunningNode has a host that reports any wipe as done. Its fake cluster outlives that, and is a stranger once the identity is gone.
func inRunningNode(t *testing.T) writer {
	r := newSingleNode(t)
	r.build()
	r.powerOn()
	r.runCluster(r.signers())
	reportWipe(t, system{files: map[string]string{wipeList: "{}"}}, r.rendezvous, rackMAC(0), "wiped", allDone)
	return writer{site: r.site, isRandom: true, reset: r.powerOn, onceDone: "a cluster with another identity"}
}
