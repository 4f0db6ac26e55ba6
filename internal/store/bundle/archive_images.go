package bundle

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/bareboot/bareboot/internal/format/pullspec"
	"github.com/bareboot/bareboot/internal/util/hint"
)

// An archive's tags have lost their hosts, and some are left from the user's other work. The rest of the archive tells
// which images were asked for, and where they came from.

const (
	configPrefix  = "isc_"
	maxConfigSize = 8 << 20
)

var (
	archivedConfig     = regexp.MustCompile(`^` + configPrefix + `.*`)
	archivedReferences = regexp.MustCompile(`^working-dir/hold-release/[^/]+/([^/]+)/release-manifests/image-references$`)
	// oc-mirror 4.16 and 4.17 keep a release under its own path.
	oldReleaseRepository = regexp.MustCompile(`/(ocp|scos)-release$`)
)

// imageSet is an ImageSetConfiguration.
type imageSet struct {
	Mirror struct {
		Platform struct {
			Release  string
			Channels []json.RawMessage
		}
		Operators        []operatorEntry
		AdditionalImages []struct{ Name, TargetRepo, TargetTag string }
	}
}

// listing turns the tags of archives into images.
type listing struct {
	*Bundle
	// unexplained has the images that no config has asked for yet, by name.
	unexplained map[string]Image
	// tags has every digest by name, as in the archives.
	tags map[string]string
	// wasRead has the files of catalogs, which several runs share.
	wasRead map[string]bool
	// isComplete is set while the archives explain all that their configs ask for.
	isComplete bool
}

func (b *Bundle) listArchived(tags map[string]string) error {
	configs := b.archivedMatches(archivedConfig)
	l := &listing{Bundle: b, tags: tags, unexplained: map[string]Image{}, wasRead: map[string]bool{}, isComplete: len(configs) > 0}
	for name, digest := range tags {
		repository, tag, _ := strings.Cut(name, ":")
		if oldReleaseRepository.MatchString(repository) && releaseTag.MatchString(tag) {
			repository = ReleaseRepository
		}
		l.unexplained[repository+":"+tag] = Image{Repository: repository, Tag: tag, Digest: digest}
	}
	hasFiltered := slices.ContainsFunc(slices.Collect(maps.Values(l.unexplained)), func(image Image) bool {
		return filterTag().MatchString(image.Tag)
	})
	if len(tags) == 0 || hasFiltered && len(configs) == 0 {
		return hint.Errorf("the archives in %s lack their list of images, or their %s file", b.Dir, configPrefix).
			WithHint("copy all archives that oc-mirror v2 wrote")
	}
	var sets []imageSet
	for _, config := range configs {
		text, err := b.readFile(config[0], maxConfigSize)
		if err != nil {
			return err
		}
		var set imageSet
		if err := yaml.Unmarshal(text, &set); err != nil {
			return b.damaged(config[0], err)
		}
		sets = append(sets, set)
	}
	if err := l.addReleases(sets); err != nil {
		return err
	}
	for _, set := range sets {
		for _, each := range set.Mirror.AdditionalImages {
			l.addAsked(each.Name, each.TargetRepo, each.TargetTag)
		}
		for _, operator := range set.Mirror.Operators {
			if err := l.addCatalog(operator); err != nil {
				return err
			}
		}
	}
	l.addUnexplained()
	return nil
}

func (l *listing) keep(image Image) {
	delete(l.unexplained, image.Name())
	if image.IsValid() {
		l.add(image)
	}
}

func (l *listing) hasManifest(image Image) bool {
	_, has := l.archived[blobFile(image.Digest)]
	return has
}

func (l *listing) addReleases(sets []imageSet) error {
	references := map[string]string{}
	for _, match := range l.archivedMatches(archivedReferences) {
		references[match[1]] = match[0]
	}
	for _, set := range sets {
		if platform := set.Mirror.Platform; len(references) == 0 && (platform.Release != "" || len(platform.Channels) > 0) {
			l.isComplete = false
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.unexplained)) {
		image := l.unexplained[name]
		if image.Repository != ReleaseRepository || !releaseTag.MatchString(image.Tag) {
			continue
		}
		// The directory is named by the source's tag, or by its digest.
		file := cmp.Or(references[image.Tag], references[strings.TrimPrefix(image.Digest, "sha256:")])
		if file == "" && !l.hasManifest(image) && len(references) > 0 {
			continue
		}
		image.Source = releaseSource(image, sets)
		_, image.IsSigned = l.archived[SignatureFile(image.Digest, 1)]
		l.keep(image)
		if file == "" {
			l.isComplete = false
		} else if err := l.addComponents(Release{Image: image}, file); err != nil {
			return err
		}
	}
	return nil
}

// releaseSource returns the pull spec that a config names, or else the one in the release's channels.
func releaseSource(image Image, sets []imageSet) string {
	for _, set := range sets {
		named := strings.TrimPrefix(set.Mirror.Platform.Release, "docker://")
		asked := Extra(named)
		if pullspec.IsValid(named) && (asked.Digest == image.Digest || strings.HasPrefix(image.Tag+"-", asked.Tag+"-")) {
			return named
		}
	}
	switch {
	case strings.Contains(image.Tag, "scos"):
		return "quay.io/okd/scos-release@" + image.Digest
	case strings.Contains(image.Tag, "okd"):
		return "quay.io/openshift/okd@" + image.Digest
	}
	return "quay.io/openshift-release-dev/ocp-release:" + image.Tag
}

func (l *listing) addComponents(release Release, file string) error {
	text, err := l.readFile(file, maxConfigSize)
	if err != nil {
		return err
	}
	var references struct {
		Spec struct {
			Tags []struct {
				Name string
				From struct{ Name string }
			}
		}
	}
	if err := json.Unmarshal(text, &references); err != nil {
		return l.damaged(file, err)
	}
	for _, tag := range references.Spec.Tags {
		l.keep(release.Component(tag.Name, tag.From.Name))
		delete(l.unexplained, Extra(tag.From.Name).Name()) // its name in 4.16 and 4.17
	}
	return nil
}

// addAsked lists an image that a config or a catalog names, if oc-mirror has copied it.
func (l *listing) addAsked(source, repository, tag string) {
	source = strings.TrimPrefix(source, "docker://")
	if !strings.Contains(source, "/") {
		return
	}
	if source == pullspec.Repository(source) {
		source += ":latest"
	}
	image := Extra(source)
	image.Repository = cmp.Or(repository, image.Repository)
	// Before December 2024, the tag for a digest was its bare hex.
	for _, image.Tag = range []string{cmp.Or(tag, image.Tag), strings.TrimPrefix(image.Digest, "sha256:")} {
		if digest, ok := l.tags[image.Name()]; ok {
			image.Digest = digest
			l.keep(image)
			return
		}
	}
}

// addUnexplained lists signatures, and the images of Helm charts. A tag without its manifest counts only if it may have been asked for.
func (l *listing) addUnexplained() {
	for _, image := range l.unexplained {
		signed := strings.Replace(strings.TrimSuffix(image.Tag, ".sig"), "-", ":", 1)
		isNeeded := image.IsSignature() && l.hasManifest(Image{Digest: signed})
		if l.hasManifest(image) || isNeeded || !l.isComplete {
			l.add(image)
		}
	}
}
