// Package gather collects the logs and state that show why an install is stuck, with secrets masked.
package gather

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/client/assisted"
	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/store/logfile"
	"github.com/bareboot/bareboot/internal/store/redact"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/httplog"
	"github.com/bareboot/bareboot/internal/util/option"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/config"
	"github.com/bareboot/bareboot/pkg/status"
)

// Write writes one archive in the asset directory, and returns its path. If no host answers, there is an error too.
// withBMCs adds a recording of each BMC, and then the directory needs nothing but bmc.yaml.
func Write(ctx context.Context, options workflow.Options, ssh SSH, withBMCs bool) (string, error) {
	options = options.WithDefaults()
	install, err := monitor.NewInstall(options.Dir, options.Logger)
	if err != nil && (!withBMCs || !errors.Is(err, monitor.ErrNoImage)) {
		return "", err
	}
	secrets := redact.InDirectory(options.Dir, options.Getenv)
	if install != nil {
		secrets = append(secrets, install.State.Identity.KubeadminPassword, install.State.Identity.KubeadminHash)
	}
	name := "agent-gather-" + time.Now().UTC().Format("20060102-150405")
	a := newArchive(name, redact.Masker(secrets), options.Logger)

	var hasBMCAnswered bool
	if withBMCs {
		if hasBMCAnswered, err = a.addBMCs(ctx, options); err != nil {
			return "", err
		}
	}
	recordings := a.fileCount
	var report status.Report
	if install != nil {
		report = install.Poll(ctx).Report
		a.addService(ctx, install.Service)
		a.addKubernetes(ctx, install.Kube)
		if err := a.addHosts(ctx, ssh, hostAddresses(report, ssh.Hosts, install.State.Install.RendezvousIP)); err != nil {
			return "", err
		}
	}
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	isSiteSilent := a.fileCount == recordings && !hasBMCAnswered
	a.addLog(options.Dir)
	const byHand = "on a host's console, log in as core with the kubeadmin password and run agent-gather"
	if a.fileCount == 0 && !withBMCs {
		return "", hint.New("nothing could be gathered", byHand)
	}
	if install != nil {
		a.addStatus(report)
	}
	content, err := a.finish()
	if err != nil {
		return "", err
	}
	path, err := commit(ctx, options, name+".tar.gz", content)
	switch {
	case err != nil || !isSiteSilent:
		return path, err
	case withBMCs:
		return path, hint.Errorf("no BMC has answered, so %s only says why", path).
			WithHint("correct %s as the warnings say; if it is right, send the recordings as they are", config.BMCFile)
	}
	return path, hint.Errorf("nothing could be gathered from the hosts, so %s has only bareboot's own log", path).WithHint(byHand)
}

// addLog adds what the long commands have logged on this machine.
func (a *archive) addLog(dir string) {
	text, err := logfile.Read(dir)
	if err != nil {
		a.addFailure("bareboot's own log", err)
	}
	if text != "" {
		a.add("bareboot.log", httplog.MaskMediaURLs(text))
	}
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
	if err := dir.Commit(); err != nil {
		return "", err
	}
	return dir.Path(name), nil
}

// addStatus spells out the one option that a remedy may name, since only the command line's output shows options as flags.
func (a *archive) addStatus(report status.Report) {
	for i, problem := range report.Problems {
		report.Problems[i].Remedy = strings.ReplaceAll(problem.Remedy, string(option.Dir), "asset directory")
	}
	a.addJSON("status.json", report)
}

func (a *archive) addService(ctx context.Context, service *assisted.Client) {
	cluster, err := service.Cluster(ctx)
	if err != nil {
		a.addFailure("the service at "+service.Address, err)
		return
	}
	add := func(name, path string) {
		var reply any
		if err := service.Get(ctx, path, &reply); err != nil {
			a.addFailure("the service's "+name, err)
			return
		}
		a.addJSON("service/"+name+".json", reply)
	}
	add("infra-envs", "/infra-envs")
	if cluster != nil {
		add("cluster", "/clusters/"+url.PathEscape(cluster.ID))
		add("events", "/events?cluster_id="+url.QueryEscape(cluster.ID))
	}
}

func (a *archive) addKubernetes(ctx context.Context, client *kube.Client) {
	for _, resource := range []kube.Resource{kube.ClusterVersions, kube.ClusterOperators, kube.Nodes} {
		var objects []any
		if err := client.List(ctx, resource, &objects); err != nil {
			a.addFailure("Kubernetes at "+client.Server, err)
			return
		}
		a.addJSON("kubernetes/"+resource.Plural+".json", objects)
	}
}
