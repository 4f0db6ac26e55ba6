package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/rollout/monitor"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/wait"
	"github.com/bareboot/bareboot/internal/workflow"
	"github.com/bareboot/bareboot/pkg/status"
)

// Status polls the cluster once.
func Status(ctx context.Context, options workflow.Options) (status.Report, error) {
	install, err := monitor.NewInstall(options.Dir, options.WithDefaults().Logger)
	if err != nil {
		return status.Report{}, err
	}
	return install.Status(ctx), ctx.Err()
}

// Wait follows the install to a phase, and at its end completes auth/kubeconfig.
// The timeout, unless it is zero, limits only the wait, so that it cannot fail an installed cluster.
func Wait(
	ctx context.Context, options workflow.Options, goal status.Phase, timeout time.Duration, onPoll func(monitor.Poll) error,
) (status.Report, error) {
	install, err := monitor.NewInstall(options.Dir, options.WithDefaults().Logger)
	if err != nil {
		return status.Report{}, err
	}
	limited, cancel := wait.WithTimeout(ctx, timeout)
	defer cancel()
	report, err := install.Wait(limited, goal, onPoll)
	if err != nil || goal != status.Installed {
		return report, err
	}
	return report, saveIngressCA(ctx, install, report)
}

// saveIngressCA puts that CA in auth/kubeconfig, and keeps it, the console's URL and the cluster's id for later runs.
func saveIngressCA(ctx context.Context, install *monitor.Install, report status.Report) error {
	ca, err := readIngressCA(ctx, install.Kube)
	if err != nil {
		err = hint.Errorf("cannot read the ingress CA from ConfigMap openshift-config-managed/default-ingress-cert: %w", err).
			WithHint("see `oc get clusteroperator ingress`, and wait again")
		return &status.Error{Reached: status.Bootstrapped, Report: report, Reason: err.Error(), Err: err}
	}
	clusterID, _ := site.ClusterID(ctx, install.Kube) // without it, the cluster is known by its certificate
	if _, err := os.Stat(install.Dir); err != nil {
		return hint.New(fmt.Sprintf("the cluster is installed, but %s was moved", install.Dir),
			"run `bareboot agent wait-for install-complete` in its new place")
	}
	dir, err := assetdir.Open(ctx, install.Dir, func() {})
	if err != nil {
		return err
	}
	defer dir.Close()
	if id := dir.State.Identity; id == nil || id.InfraEnvID != install.State.Identity.InfraEnvID {
		return errors.New("the cluster is installed, but this directory got another identity meanwhile, so its auth/ is left as it is")
	}
	dir.State.Install.ClusterID = cmp.Or(clusterID, dir.State.Install.ClusterID)
	dir.State.Install.IngressCA = ca
	dir.State.Install.ConsoleURL = report.ConsoleURL
	kubeconfig, err := kube.WithAuthority(dir.Path(assetdir.KubeconfigFile), []byte(ca))
	if err != nil {
		return err
	}
	if err := dir.Write(assetdir.KubeconfigFile, kubeconfig, assetdir.Secret); err != nil {
		return err
	}
	return dir.Commit()
}

func readIngressCA(ctx context.Context, client *kube.Client) (string, error) {
	var certificates kube.ConfigMap
	if _, err := client.Get(ctx, kube.ConfigMaps("openshift-config-managed"), "default-ingress-cert", &certificates); err != nil {
		return "", err
	}
	ca := strings.TrimSpace(certificates.Data["ca-bundle.crt"])
	if ca == "" {
		return "", errors.New("it has no ca-bundle.crt")
	}
	return ca + "\n", nil
}
