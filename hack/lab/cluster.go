//go:build linux

package lab

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/netip"

	"github.com/bareboot/bareboot/internal/assetdir"
	"github.com/bareboot/bareboot/internal/kubetest"
	"github.com/bareboot/bareboot/internal/watch"
)

// BecomeCluster plays the end of an install. When the stand-in agent powers the
// rendezvous host off, it starts a stand-in Kubernetes API from the signers that
// the image brought to that host. The channel gets the outcome.
func (l *Lab) BecomeCluster(rendezvous *Guest) <-chan error {
	done := make(chan error, 1)
	go func() {
		err := l.becomeCluster(rendezvous)
		if err != nil {
			log.Print("lab: ", err)
		}
		done <- err
	}()
	return done
}

func (l *Lab) becomeCluster(rendezvous *Guest) error {
	if _, err := rendezvous.Await("Updated status of the cluster to installing"); err != nil {
		return err
	}
	if err := run("ip", "address", "replace", APIAddress+"/24", "dev", "site"); err != nil {
		return err
	}
	state, err := watch.ReadState(l.Assets())
	if err != nil {
		return err
	}
	signers, err := signersOnHost(state)
	if err != nil {
		return err
	}
	if err := until(l.ctx, "the rendezvous host to reboot", func() bool { return !rendezvous.IsOn() }); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", APIAddress+":6443")
	if err != nil {
		return err
	}
	log.Print("lab: the hosts are down; starting the stand-in for the installed cluster's API")
	objects := kubetest.Installed(state.Identity.Cluster, l.ca.PEM())
	for _, host := range state.Install.Hosts {
		objects = append(objects, kubetest.Node(host.Name, host.Role, append(host.Addresses, netip.IPv4Unspecified())[0].String()))
	}
	l.API = kubetest.ServeStandin(listener, signers, "api."+state.Identity.Cluster)
	return l.API.Apply(objects...)
}

func signersOnHost(state assetdir.State) (kubetest.Signers, error) {
	request, err := http.NewRequest(http.MethodGet, fmt.Sprintf("http://%s/api/assisted-install/v2/standin/signers", netip.AddrPortFrom(state.Install.RendezvousIP, 8090)), nil)
	if err != nil {
		return kubetest.Signers{}, err
	}
	request.Header.Set("Authorization", state.Identity.Tokens.User)
	response, err := (&http.Transport{}).RoundTrip(request)
	if err != nil {
		return kubetest.Signers{}, err
	}
	defer response.Body.Close()
	var files map[string]string
	if err := json.NewDecoder(response.Body).Decode(&files); err != nil {
		return kubetest.Signers{}, err
	}
	server, err := tls.X509KeyPair([]byte(files["kube-apiserver-lb.crt"]), []byte(files["kube-apiserver-lb.key"]))
	return kubetest.Signers{Server: server, Admin: files["admin-kubeconfig.crt"]}, err
}
