// Package gather collects what is needed to find out why an install is stuck, without secrets.
package gather

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/redact"
	"github.com/bareboot/bareboot/internal/util/netcause"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/status"
)

// SSH says how to reach the hosts.
type SSH struct {
	// Keys lists private key files. Without any, those in ~/.ssh are tried.
	Keys []string
	// AgentSocket is the path of an SSH agent's socket, or empty.
	AgentSocket string
	// Hosts lists addresses, with or without a port, besides those that are known.
	Hosts []string
}

// archive masks all that goes into it. It is safe for concurrent use.
type archive struct {
	options workflow.Options
	folder  string
	mask    func(string) string

	mutex    sync.Mutex
	tar      *tar.Writer
	err      error
	missed   []string
	gathered int
}

// Write writes one archive in the asset directory, and returns its path.
func Write(ctx context.Context, options workflow.Options, ssh SSH) (string, error) {
	options = options.WithDefaults()
	w, err := monitor.NewInstall(options.Dir, options.Logger)
	if err != nil {
		return "", err
	}
	id := w.State.Identity
	secrets := append(redact.InDirectory(options.Dir, options.Getenv), id.KubeadminPassword, id.KubeadminHash)
	a := &archive{options: options, folder: "agent-gather-" + time.Now().UTC().Format("20060102-150405"), mask: redact.Masker(secrets)}
	// In memory, the archive needs no lock while hosts are slow, and a kill leaves nothing of it.
	var content bytes.Buffer
	packed := gzip.NewWriter(&content)
	a.tar = tar.NewWriter(packed)
	report := w.Poll(ctx).Report
	a.addService(ctx, w)
	a.addKubernetes(ctx, w.Kube)
	if err := a.addHosts(ctx, ssh, w.State.Install, report); err != nil {
		return "", err
	}
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	if a.gathered == 0 {
		return "", errors.New("nothing could be gathered; on a host's console, log in as core with the kubeadmin password and run agent-gather")
	}
	a.addJSON("status.json", report)
	a.add("not-gathered.txt", strings.Join(append(a.missed, ""), "\n"))
	if err := errors.Join(a.err, a.tar.Close(), packed.Close()); err != nil {
		return "", fmt.Errorf("cannot pack the archive: %w", err)
	}
	return commit(ctx, options, a.folder+".tar.gz", content.Bytes())
}

func commit(ctx context.Context, options workflow.Options, name string, content []byte) (string, error) {
	dir, err := options.OpenDir(ctx)
	if err != nil {
		return "", err
	}
	defer dir.Close()
	if err := dir.Write(name, content, assetdir.Secret); err != nil {
		return "", err
	}
	return dir.Path(name), dir.Commit()
}

func (a *archive) add(name, content string) {
	content = a.mask(content)
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.gathered++
	// Cleaning from the root keeps a host's file names inside the folder.
	header := &tar.Header{Name: a.folder + path.Clean("/"+name), Mode: 0o600, Size: int64(len(content)), ModTime: time.Now()}
	if a.err == nil {
		a.err = a.tar.WriteHeader(header)
	}
	if a.err == nil {
		_, a.err = a.tar.Write([]byte(content))
	}
}

func (a *archive) addJSON(name string, value any) {
	text, _ := json.MarshalIndent(value, "", "  ") // it was JSON before
	a.add(name, string(text)+"\n")
}

func (a *archive) miss(what string, err error) {
	_, cause := netcause.Of(err)
	line := fmt.Sprintf("Not gathered: %s: %s", what, cause)
	a.options.Logger.Warn(line)
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.missed = append(a.missed, line)
}

func (a *archive) addService(ctx context.Context, w *monitor.Install) {
	cluster, err := w.Service.Cluster(ctx)
	if err != nil {
		a.miss("the service at "+w.Service.Address, err)
		return
	}
	paths := map[string]string{"infra-envs": "/infra-envs"}
	if cluster != nil {
		paths["cluster"], paths["events"] = "/clusters/"+url.PathEscape(cluster.ID), "/events?cluster_id="+url.QueryEscape(cluster.ID)
	}
	for name, path := range paths {
		var reply any
		if err := w.Service.Get(ctx, path, &reply); err != nil {
			a.miss("the service's "+name, err)
		} else {
			a.addJSON("service/"+name+".json", reply)
		}
	}
}

func (a *archive) addKubernetes(ctx context.Context, client *kube.Client) {
	for _, resource := range []kube.Resource{kube.ClusterVersions, kube.ClusterOperators, kube.Nodes} {
		var objects []any
		if err := client.List(ctx, resource, &objects); err != nil {
			a.miss("Kubernetes at "+client.Server, err)
			return
		}
		a.addJSON("kubernetes/"+resource.Plural+".json", objects)
	}
}

// addressesOf returns the ways to each host, by its name.
func addressesOf(install assetdir.Install, report status.Report, extra []string) map[string][]string {
	ways, known := map[string][]string{}, map[string]bool{}
	for _, host := range report.Hosts {
		for _, address := range host.Addresses {
			if !known[address] && !strings.HasPrefix(address, "fe80:") {
				ways[host.Name], known[address] = append(ways[host.Name], address), true
			}
		}
	}
	for _, address := range append(extra, install.RendezvousIP.String()) {
		if !known[address] {
			ways[address] = []string{address}
		}
	}
	return ways
}
