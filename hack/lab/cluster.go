//go:build linux

package lab

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/testutil/kubetest"
)

// BecomeCluster simulates the end of an install. When the rendezvous host has booted its
// disk, it starts a fake Kubernetes API from the signers that the image brought
// to that host. The channel receives the first failure, or nil once every host is a Node.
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
	if err := run("ip", "address", "replace", l.apiAddress+"/24", "dev", "site"); err != nil {
		return err
	}
	state, err := monitor.ReadState(l.Assets())
	if err != nil {
		return err
	}
	c := &cluster{Lab: l, state: state, rendezvous: rendezvous, apiIsUp: make(chan struct{})}
	var members []member
	if err := errors.Join(c.readSigners(), c.call(http.MethodGet, c.hostsPath(), nil, &members)); err != nil {
		return err
	}
	outcomes := make(chan error, len(members))
	for _, m := range members {
		go func() { outcomes <- c.join(m) }()
	}
	for range members {
		if err := <-outcomes; err != nil {
			return err
		}
	}
	return nil
}

// cluster is an install that has begun.
type cluster struct {
	*Lab
	state      assetdir.State
	rendezvous *Guest
	signers    kubetest.Signers
	apiIsUp    chan struct{}
}

// member is a host, as the service lists it.
type member struct {
	ID, Role, Inventory string
	Name                string `json:"requested_hostname"`
}

func (m member) node() kubetest.Object {
	var inventory struct {
		Interfaces []struct {
			IPv4 []netip.Prefix `json:"ipv4_addresses"`
			IPv6 []netip.Prefix `json:"ipv6_addresses"`
		}
	}
	_ = json.Unmarshal([]byte(m.Inventory), &inventory)
	for _, nic := range inventory.Interfaces {
		prefixes := slices.Concat(nic.IPv4, nic.IPv6)
		if len(prefixes) > 0 {
			return kubetest.Node(m.Name, m.Role, prefixes[0].Addr().String())
		}
	}
	return kubetest.Node(m.Name, m.Role, netip.IPv4Unspecified().String())
}

// join reports a host as joined to the service and to Kubernetes, once it runs from its disk.
func (c *cluster) join(m member) error {
	i := slices.IndexFunc(c.guests, func(g *Guest) bool { return strings.Contains(m.Inventory, g.MAC(0)) })
	if i < 0 {
		return fmt.Errorf("host %s does not match any guest", m.Name)
	}
	if err := c.guests[i].AwaitInstalled(); err != nil {
		return err
	}
	if c.guests[i] == c.rendezvous {
		return c.startAPI(m.node())
	}
	// A worker may come up after the service has stopped.
	if err := poll(c.ctx, "the service to accept the stage Joined", func() bool {
		return c.rendezvous.History().Resets > 0 ||
			c.call(http.MethodPut, c.hostsPath()+"/"+m.ID+"/progress", Object{"current_stage": "Joined"}, nil) == nil
	}); err != nil {
		return err
	}
	select {
	case <-c.apiIsUp:
		return c.API.Apply(m.node())
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
}

func (c *cluster) startAPI(first kubetest.Object) error {
	listener, err := net.Listen("tcp", c.apiAddress+":6443")
	if err != nil {
		return err
	}
	log.Print("lab: starting the installed cluster's fake API")
	name := c.state.Identity.Cluster
	c.API = kubetest.ServeStandin(listener, c.signers, "api."+name)
	defer close(c.apiIsUp)
	return c.API.Apply(append(kubetest.Installed(name, c.ca.PEM()), first)...)
}

func (c *cluster) hostsPath() string { return "/infra-envs/" + c.state.Identity.InfraEnvID + "/hosts" }

func (c *cluster) readSigners() error {
	var files map[string]string
	if err := c.call(http.MethodGet, "/standin/signers", nil, &files); err != nil {
		return err
	}
	server, err := tls.X509KeyPair([]byte(files["kube-apiserver-lb.crt"]), []byte(files["kube-apiserver-lb.key"]))
	c.signers = kubetest.Signers{Server: server, Admin: files["admin-kubeconfig.crt"]}
	return err
}

// call sends a request to the service on the rendezvous host with the agents' token, as the cluster's controller does.
func (c *cluster) call(method, path string, body, reply any) error {
	data, _ := json.Marshal(body)
	url := fmt.Sprintf("http://%s/api/assisted-install/v2%s", netip.AddrPortFrom(c.state.Install.RendezvousIP, 8090), path)
	request, err := http.NewRequestWithContext(c.ctx, method, url, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.Header.Set("X-Secret-Key", c.state.Identity.Tokens.Agent)
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 30 * time.Second}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s %s: %s", method, path, response.Status)
	}
	if reply == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(reply)
}
