package day1

import (
	"bytes"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/format/ztp"
	"github.com/bareboot/bareboot/internal/site"
	"github.com/bareboot/bareboot/pkg/config"
)

// Subscriptions returns each operator's Namespace, OperatorGroup and Subscription, but for those that the user has written.
func Subscriptions(s site.Spec) (files []ztp.File) {
	if len(s.Settings.Operators) == 0 {
		return nil
	}
	// A cluster has these from the start. A second group would stop both.
	exists := map[[2]string]bool{{"Namespace", "openshift-operators"}: true, {"OperatorGroup", "openshift-operators"}: true}
	for _, file := range s.Install.ExtraManifests {
		exists[keyOf(file.Data)] = true
	}
	for _, file := range s.Install.PostInstall {
		// The bootstrap cannot wait for a namespace that comes after it.
		if key := keyOf(file.Data); key[0] != "Namespace" {
			exists[key] = true
		}
	}
	for _, operator := range s.Settings.Operators {
		for _, file := range operatorManifests(operator) {
			if key := keyOf(file.Data); !exists[key] {
				files, exists[key] = append(files, file), true
			}
		}
	}
	return files
}

func operatorManifests(o config.Operator) []ztp.File {
	group := object{}
	if o.AllNamespaces == nil || !*o.AllNamespaces {
		group["targetNamespaces"] = []string{o.Namespace}
	}
	subscription := object{"name": o.Name, "source": o.Source, "sourceNamespace": "openshift-marketplace"}
	if o.Channel != "" {
		subscription["channel"] = o.Channel
	}
	// With cpuPartitioningMode, this lets the pods that ask for it run on the reserved CPUs.
	namespace := object{"name": o.Namespace, "annotations": object{"workload.openshift.io/allowed": "management"}}
	return []ztp.File{
		manifest(o.Namespace, "v1", "Namespace", namespace, nil),
		manifest(o.Namespace, "operators.coreos.com/v1", "OperatorGroup", object{"name": o.Namespace, "namespace": o.Namespace}, group),
		manifest(o.Name, "operators.coreos.com/v1alpha1", "Subscription", object{"name": o.Name, "namespace": o.Namespace}, subscription),
	}
}

// keyOf returns what a cluster may have only one of, whatever its name. It is zero for any other kind.
func keyOf(manifest []byte) [2]string {
	var o struct {
		Kind     string
		Metadata struct{ Name, Namespace string }
		Spec     struct{ Name string }
	}
	// The user's can be many and large, so most are not parsed.
	isMentioned := func(kind string) bool { return bytes.Contains(manifest, []byte(kind)) }
	if slices.ContainsFunc([]string{"Namespace", "OperatorGroup", "Subscription"}, isMentioned) {
		_ = yaml.Unmarshal(manifest, &o) // other kinds have other shapes
	}
	switch o.Kind {
	case "Namespace":
		return [2]string{o.Kind, o.Metadata.Name}
	case "OperatorGroup":
		return [2]string{o.Kind, o.Metadata.Namespace}
	case "Subscription":
		return [2]string{o.Kind, o.Spec.Name}
	}
	return [2]string{}
}
