package kube

import (
	"bytes"
	"slices"

	"k8s.io/client-go/tools/clientcmd"
)

// WithAuthority returns a kubeconfig file with a CA in front of its own, and all else as the user left it.
func WithAuthority(path string, ca []byte) ([]byte, error) {
	config, err := clientcmd.LoadFromFile(path)
	if err != nil {
		return nil, err
	}
	for _, cluster := range config.Clusters {
		if own := cluster.CertificateAuthorityData; len(own) > 0 && !bytes.Contains(own, ca) {
			cluster.CertificateAuthorityData = slices.Concat(ca, own)
		}
	}
	return clientcmd.Write(*config)
}
