package testenv

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing/fstest"
)

// placeholders gives the examples another SSH key, and a second registry beside their own.
var placeholders = strings.NewReplacer(
	"IKjECsXsGhC7ESa+0BaAGWKMmL7vPMmgtRXrzMfEI1OV", "IAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAB",
	`{"auths":{`, `{"auths":{"own.example.com":{"auth":"dXNlcjpwYXNzd29yZA=="},`,
)

// Example returns a directory of examples/ as a user who has replaced its placeholders would have it.
func Example(name string) (fs.FS, error) {
	dir, files := os.DirFS(filepath.Join(Root(), "examples", name)), fstest.MapFS{}
	return files, fs.WalkDir(dir, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(dir, path)
		files[path] = &fstest.MapFile{Data: []byte(placeholders.Replace(string(text))), Mode: 0o644}
		return err
	})
}
