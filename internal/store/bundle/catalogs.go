package bundle

import (
	"cmp"
	"crypto/md5"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/util/lazy"
)

// Catalogs returns the operator catalogs of oc-mirror's archives.
func (b *Bundle) Catalogs() (catalogs []Image) {
	for _, image := range b.images {
		if b.isCatalog[image.Name()] {
			catalogs = append(catalogs, image)
		}
	}
	return catalogs
}

// Packages returns the names of the operators in the catalogs, sorted. It is empty if the archives do not say.
func (b *Bundle) Packages() []string { return slices.Compact(slices.Sorted(slices.Values(b.packages))) }

// operatorEntry is a catalog in an ImageSetConfiguration. oc-mirror tags a filtered catalog with the MD5 of this JSON.
type operatorEntry struct {
	Packages []struct {
		Name     string `json:"name"`
		Channels []struct {
			Name string `json:"name"`
			versionRange
		} `json:"channels,omitempty"`
		DefaultChannel string `json:"defaultChannel,omitempty"`
		versionRange
	} `json:"packages"`
	Catalog          string `json:"catalog"`
	TargetCatalog    string `json:"targetCatalog,omitempty"`
	TargetTag        string `json:"targetTag,omitempty"`
	Full             bool   `json:"full,omitempty"`
	SkipDependencies bool   `json:"skipDependencies,omitempty"`
}

type versionRange struct {
	MinVersion string `json:"minVersion,omitempty"`
	MaxVersion string `json:"maxVersion,omitempty"`
}

// place returns the catalog's own, without a digest.
func (e operatorEntry) place() Image {
	source := strings.TrimPrefix(e.Catalog, "docker://")
	image := Extra(source)
	if directory, isLocal := strings.CutPrefix(source, "oci://"); isLocal {
		image = Image{Repository: path.Base(directory)}
	}
	image.Repository, image.Tag = cmp.Or(e.TargetCatalog, image.Repository), cmp.Or(e.TargetTag, image.Tag, "latest")
	return image
}

// filterTags returns the tags that oc-mirror may have given the filtered catalog: from 4.22, and before.
func (e operatorEntry) filterTags(sourceDigest string) (tags []string) {
	e.TargetCatalog, e.TargetTag = "", ""
	for _, e.Catalog = range []string{pullspec.Repository(e.Catalog) + "@" + sourceDigest, e.Catalog} {
		text, _ := json.Marshal(e) // it was JSON a moment ago
		tags = append(tags, fmt.Sprintf("%x", md5.Sum(text)))
	}
	return tags
}

var filterTag = lazy.Regexp(`^[0-9a-f]{32}$`)

// addCatalog lists a catalog and its operators' images. In an archive the catalog's own tag is on the whole one,
// whose other packages were not copied. On a mirror it belongs on the filtered one.
func (l *listing) addCatalog(entry operatorEntry) error {
	image := entry.place()
	image.Digest = l.tags[image.Name()]
	name := regexp.QuoteMeta(path.Base(pullspec.Repository(entry.Catalog)))
	workDir, folder := `^working-dir/(?:operator-catalogs|hold-operator)/`+name+`/[^/]+/`, `(?:catalog-config/)?configs`
	if tag := l.filtered(entry, image, workDir); tag != "" {
		image.Digest = l.tags[image.Repository+":"+tag]
		folder = `filtered-catalogs/` + tag + `/catalog-config`
	}
	if image.Digest == "" { // oc-mirror goes on after a catalog that it could not read
		return nil
	}
	l.keep(image)
	l.isCatalog[image.Name()] = true
	for name, other := range l.unexplained {
		if other.Repository == image.Repository && filterTag().MatchString(other.Tag) {
			delete(l.unexplained, name)
		}
	}
	files := l.archivedMatches(regexp.MustCompile(workDir + folder + `/.*\.(?:json|ya?ml)$`))
	l.isComplete = l.isComplete && len(files) > 0
	for _, file := range files {
		if err := l.addOperators(file[0]); err != nil {
			return err
		}
	}
	return nil
}

// filtered returns the tag of the filtered catalog, or "" if oc-mirror has made none.
func (l *listing) filtered(entry operatorEntry, image Image, workDir string) string {
	if entry.Full && len(entry.Packages) == 0 {
		return ""
	}
	// If another release of oc-mirror has another formula, the filter that was last built is the best guess.
	built := l.archivedMatches(regexp.MustCompile(workDir + `filtered-catalogs/([0-9a-f]{32})/digest$`))
	slices.SortStableFunc(built, func(a, b []string) int { return l.archived[b[0]].modified.Compare(l.archived[a[0]].modified) })
	tags := entry.filterTags(image.Digest)
	for _, match := range built {
		tags = append(tags, match[1])
	}
	for _, tag := range tags {
		if l.tags[image.Repository+":"+tag] != "" {
			return tag
		}
	}
	return ""
}

// addOperators lists the images that a file of a catalog names.
func (l *listing) addOperators(name string) error {
	if l.wasRead[name] {
		return nil
	}
	l.wasRead[name] = true
	file, err := l.open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	for decoder := yaml.NewYAMLOrJSONDecoder(file, bufferSize); ; {
		var object struct {
			Schema, Name  string
			Image         string
			RelatedImages []struct{ Image string }
		}
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return l.damaged(name, err)
		}
		if object.Schema == "olm.package" {
			l.packages = append(l.packages, object.Name)
		}
		l.addAsked(object.Image, "", "")
		for _, related := range object.RelatedImages {
			l.addAsked(related.Image, "", "")
		}
	}
}
