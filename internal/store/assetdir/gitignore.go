package assetdir

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Gitignore is the .gitignore of an asset directory.
const Gitignore = `# Files with secrets. bareboot wrote this once, and never changes it.
/.bareboot/
/auth/
/tls/
/bmc.yaml
/hosts.csv
/*.iso
/*.img
/boot-artifacts/
/unconfigured-agent.ign
/cluster-manifests/pull-secret.yaml
/agent-gather-*.tar.gz
`

var patternCharacters = regexp.MustCompile(`[*?\[\\]`)

// ignoreSecrets keeps the staged secrets out of git, and returns their names. It never fails a commit.
func (d *Dir) ignoreSecrets() (secrets []string) {
	for _, o := range d.staged {
		if o.isSecret {
			secrets = append(secrets, o.name)
		}
	}
	if len(secrets) == 0 {
		return nil
	}
	rules := Gitignore
	for _, name := range d.OtherSecrets {
		if !ignores(rules, name) {
			rules += "/" + patternCharacters.ReplaceAllString(name, `\$0`) + "\n"
		}
		if !slices.Contains(secrets, name) {
			secrets = append(secrets, name)
		}
	}
	d.createOnce(".gitignore", rules)
	d.createOnce(Folder+"/.gitignore", "*\n")
	return secrets
}

// reportUnignored names the secrets that a .gitignore of the user's lets in.
func (d *Dir) reportUnignored(secrets []string) {
	if d.OnUnignored == nil {
		return
	}
	if exposed := slices.DeleteFunc(secrets, func(name string) bool { return !d.gitWouldAdd(name) }); len(exposed) > 0 {
		d.OnUnignored(exposed)
	}
}

// createOnce makes a file appear whole: no later run would complete an empty one.
func (d *Dir) createOnce(name, content string) {
	if _, err := os.Lstat(d.Path(name)); !errors.Is(err, os.ErrNotExist) {
		return
	}
	file, err := d.createTemp()
	if err != nil {
		return
	}
	if _, err := file.WriteString(content); errors.Join(err, file.Chmod(Public), file.Close()) == nil {
		_ = os.Rename(file.Name(), d.Path(name))
	}
}

// gitWouldAdd reports whether a file is in a work tree, and no .gitignore on its way there has it.
func (d *Dir) gitWouldAdd(name string) bool {
	file, err := filepath.Abs(d.Path(name))
	if err != nil {
		return false
	}
	for dir := filepath.Dir(file); ; dir = filepath.Dir(dir) {
		relative, _ := filepath.Rel(dir, file)
		for _, list := range []string{".gitignore", ".git/info/exclude"} {
			rules, _ := os.ReadFile(Path(dir, list))
			if ignores(string(rules), filepath.ToSlash(relative)) {
				return false
			}
		}
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return true
		}
		if dir == filepath.Dir(dir) {
			return false
		}
	}
}

// ignores knows the usual patterns of a .gitignore. One that it does not know costs only a needless warning.
func ignores(rules, name string) bool {
	segments, isIgnored := strings.Split(name, "/"), false
	for rule := range strings.Lines(rules) {
		pattern, isNegated := strings.CutPrefix(strings.TrimSpace(rule), "!")
		pattern = strings.TrimSuffix(strings.TrimPrefix(pattern, "**/"), "/")
		for i, part := range segments {
			if strings.Contains(pattern, "/") {
				part = path.Join(segments[:i+1]...)
			}
			if matches, _ := path.Match(strings.TrimPrefix(pattern, "/"), part); matches {
				isIgnored = !isNegated
			}
		}
	}
	return isIgnored
}
