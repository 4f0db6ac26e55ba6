package config

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/util/suggest"
)

const (
	redHatCatalog = "redhat-operators"
	// globalNamespace has a group for all namespaces from the start.
	globalNamespace = "openshift-operators"
)

// commonOperators need only their name. serviceName is the one in cluster-manifests/operators.yaml.
var commonOperators = map[string]struct {
	namespace, source, serviceName string
	watchesAll                     bool
}{
	"gpu-operator-certified":      {namespace: "nvidia-gpu-operator", source: "certified-operators", serviceName: "nvidia-gpu"},
	"kubernetes-nmstate-operator": {namespace: "openshift-nmstate", serviceName: "nmstate"},
	"kubevirt-hyperconverged":     {namespace: "openshift-cnv", serviceName: "cnv"},
	"local-storage-operator":      {namespace: "openshift-local-storage", serviceName: "lso"},
	"lvms-operator":               {namespace: "openshift-storage", serviceName: "lvm"},
	"metallb-operator":            {namespace: "metallb-system", serviceName: "metallb", watchesAll: true},
	"nfd":                         {namespace: "openshift-nfd", serviceName: "node-feature-discovery"},
	"odf-operator":                {namespace: "openshift-storage", serviceName: "odf"},
	"openshift-gitops-operator":   {namespace: globalNamespace, watchesAll: true},
	"ptp-operator":                {namespace: "openshift-ptp"},
	"sriov-network-operator":      {namespace: "openshift-sriov-network-operator"},
}

// stockCatalogs has the image of each catalog that a connected cluster comes with.
var stockCatalogs = map[string]string{
	redHatCatalog: "redhat-operator-index", "certified-operators": "certified-operator-index",
	"community-operators": "community-operator-index", "redhat-marketplace": "redhat-marketplace-index",
}

// olmObject is the part of a CatalogSource or a Subscription that matters here.
type olmObject struct {
	Kind     string
	Metadata Metadata
	Spec     struct{ Image, Name string }
}

// ownObjects returns those of a kind that the user's files give the cluster.
func (c *Config) ownObjects(kind string) (objects []olmObject) {
	for _, file := range slices.Concat(c.ExtraManifests, c.PostInstall) {
		var o olmObject
		if bytes.Contains(file.Data, []byte(kind)) && yaml.Unmarshal(file.Data, &o) == nil && o.Kind == kind {
			objects = append(objects, o)
		}
	}
	return objects
}

// ownCatalogs returns the image of each of the user's CatalogSources, by its name.
func (c *Config) ownCatalogs() map[string]string {
	catalogs := map[string]string{}
	for _, catalog := range c.ownObjects("CatalogSource") {
		catalogs[catalog.Metadata.Name] = catalog.Spec.Image
	}
	return catalogs
}

// setOperatorDefaults prefers a mirror of the stock catalog, to which oc-mirror gives another name.
func (c *Config) setOperatorDefaults() {
	if len(c.Settings.Operators) == 0 {
		return
	}
	catalogs, subscribedIn := c.ownCatalogs(), map[string]string{}
	for _, subscription := range c.ownObjects("Subscription") {
		subscribedIn[subscription.Spec.Name] = subscription.Metadata.Namespace
	}
	for i := range c.Settings.Operators {
		o := &c.Settings.Operators[i]
		common := commonOperators[o.Name]
		o.Namespace = cmp.Or(subscribedIn[o.Name], o.Namespace, common.namespace)
		o.AllNamespaces = cmp.Or(o.AllNamespaces, new(common.watchesAll || o.Namespace == globalNamespace))
		if o.Source != "" {
			continue
		}
		stock := cmp.Or(common.source, redHatCatalog)
		o.Source = stock
		for _, name := range slices.Sorted(maps.Keys(catalogs)) {
			if _, hasStock := catalogs[stock]; !hasStock && path.Base(pullspec.Repository(catalogs[name])) == stockCatalogs[stock] {
				o.Source = name
			}
		}
	}
}

var channelName = regexp.MustCompile(`^[\w.-]*$`)

func (c *checker) checkSubscriptions() {
	operators, list := c.Settings.Operators, inSettings("operators")
	if len(operators) == 0 {
		return
	}
	names, groups, catalogs := map[string]field{}, map[string]bool{}, c.ownCatalogs()
	for i, o := range operators {
		at := list.index(i)
		if !c.required(at.key("name"), o.Name) || !c.dnsName(at.key("name"), o.Name) || !c.checkOperatorNamespace(o, at) {
			continue
		}
		unique(names, o.Name, at.key("name"), func(first field) {
			c.fail(idOperator, at.key("name"), "this is also in "+c.where(first), "remove one")
		})
		watchesAll := o.AllNamespaces != nil && *o.AllNamespaces
		if others, isShared := groups[o.Namespace]; isShared && others != watchesAll || o.Namespace == globalNamespace && !watchesAll {
			c.fail(idOperator, at.key("allNamespaces"), "the operators of "+o.Namespace+" share one OperatorGroup, and must agree on this",
				"give this one another namespace")
		}
		groups[o.Namespace] = watchesAll
		if !channelName.MatchString(o.Channel) {
			c.fail(idValue, at.key("channel"), fmt.Sprintf("%q is not a channel", o.Channel), "leave it out for the package's default")
		}
		isTheServices := func(other operator) bool {
			return other.Name != "" && other.Name == commonOperators[o.Name].serviceName
		}
		if slices.ContainsFunc(c.operators, isTheServices) {
			c.fail(idOperator, at.key("name"), inOperators("").file+" installs this too, and two Subscriptions stop each other",
				"remove one")
		}
		if o.Source != "" && c.dnsName(at.key("source"), o.Source) && c.describesCluster() {
			c.checkCatalog(o, at.key("source"), catalogs)
		}
	}
	if c.describesCluster() && !c.hasCapability("OperatorLifecycleManager") {
		c.fail(idCapabilities, list, "OperatorLifecycleManager is off, so the bootstrap would wait for the API of Subscriptions",
			"add it to additionalEnabledCapabilities")
	}
}

func (c *checker) checkOperatorNamespace(o Operator, at field) bool {
	if o.Namespace == "" {
		remedy := "add its namespace"
		for name, common := range commonOperators {
			if common.serviceName == o.Name {
				remedy = fmt.Sprintf("did you mean %q?", name)
			}
		}
		if closest := suggest.Closest(o.Name, slices.Sorted(maps.Keys(commonOperators))); closest != "" {
			remedy = fmt.Sprintf("did you mean %q? Otherwise add its namespace", closest)
		}
		c.fail(idOperator, at.key("name"), fmt.Sprintf("%q is not one of the operators whose namespace is known", o.Name), remedy)
		return false
	}
	if len(validation.IsDNS1123Label(o.Namespace)) > 0 {
		c.fail(idValue, at.key("namespace"), fmt.Sprintf("%q is not a namespace", o.Namespace), "use lower-case letters, digits and dashes")
		return false
	}
	return true
}

func (c *checker) checkCatalog(o Operator, at field, catalogs map[string]string) {
	if _, isOwn := catalogs[o.Source]; isOwn {
		return
	}
	remedy := "mirror its catalog with oc-mirror, and put the CatalogSource in cluster-resources/"
	if len(catalogs) > 0 {
		remedy = "set source to one of " + strings.Join(slices.Sorted(maps.Keys(catalogs)), ", ")
	}
	lacks := fmt.Sprintf("the cluster will have no catalog %s for %s", o.Source, o.Name)
	turnsOffStock := func(file File) bool { return strings.Contains(string(file.Data), "disableAllDefaultSources: true") }
	_, isStock := stockCatalogs[o.Source]
	switch {
	case !isStock:
		c.willFail(idOperator, at, lacks, remedy)
	case !c.hasCapability("marketplace"):
		c.willFail(idCapabilities, at, lacks+", since marketplace is off", "add it to additionalEnabledCapabilities")
	case c.Settings.SiteServer.Runs(ServiceRegistry):
		c.willFail(idOperator, at, lacks+", since the bundle has none", "add the catalog to the bundle with oc-mirror")
	case slices.ContainsFunc(c.ExtraManifests, turnsOffStock):
		c.willFail(idOperator, at, lacks+", since an OperatorHub turns it off", remedy)
	case c.isOKD() && o.Source != "community-operators":
		c.mayFail(idOperator, at, "OKD comes without the catalog "+o.Source, "set source, or add a CatalogSource to openshift/")
	case len(c.mirrorHosts()) > 0 || c.Settings.Bundle != "":
		c.mayFail(idOperator, at, "the release is mirrored, but the catalog "+o.Source+" is pulled from registry.redhat.io", remedy)
	}
}
