package main

import (
	"errors"
	"os"

	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bareboot/bareboot/internal/client/kube"
	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/util/hint"
)

// kubeTarget holds what the flags that choose a cluster set.
type kubeTarget struct {
	*app
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
}

// kubeFlags adds the flags by which oc chooses a cluster and a user.
func (k *kubeTarget) kubeFlags(all *pflag.FlagSet) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.StringVar(&k.kubeconfig, "kubeconfig", "",
		"the kubeconfig `file` (default: KUBECONFIG, then auth/kubeconfig, then ~/.kube/config)")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	// As in oc, --certificate-authority is for the registry, and there is no basic authentication.
	names.ClusterOverrideFlags.CertificateAuthority.LongName = ""
	names.AuthOverrideFlags.Username.LongName = ""
	names.AuthOverrideFlags.Password.LongName = ""
	clientcmd.BindOverrideFlags(&k.overrides, flags, names)
	hideIgnored(flags, "namespace") // every request names its own
	flags.VisitAll(func(flag *pflag.Flag) { _ = flags.SetAnnotation(flag.Name, isKubeFlag, nil) })
	all.AddFlagSet(flags)
}

func (k *kubeTarget) connect() (*kube.Client, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = k.kubeconfig
	rules.MigrationRules = nil
	own := assetdir.Path(k.options.Dir, assetdir.KubeconfigFile)
	if _, err := os.Stat(own); err == nil && k.kubeconfig == "" && os.Getenv("KUBECONFIG") == "" {
		rules.ExplicitPath = own
	}
	client, err := kube.Connect(rules, &k.overrides)
	if clientcmd.IsEmptyConfig(errors.Unwrap(err)) {
		return nil, hint.New("no kubeconfig was found", "pass --kubeconfig, set KUBECONFIG, or use the --dir of the install")
	}
	if err != nil {
		return nil, err
	}
	client.Logger = k.options.Logger
	return client, nil
}
