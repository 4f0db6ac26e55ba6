package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/exp/apidiff"
)

// tree is a compiled checkout.
type tree struct {
	types.Importer
	// public has the import paths of the public packages, and sources their files.
	public, sources []string
}

// loadTree uses the standard library's importer, which always reads what the installed compiler writes.
func loadTree(dir string) (*tree, error) {
	list := exec.Command("go", "list", "-export", "-deps", "-json=ImportPath,Dir,GoFiles,Export,DepOnly", "./agent", "./iso", "./pkg/...")
	list.Dir, list.Stderr = dir, os.Stderr
	output, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("go list in %s: %w", dir, err)
	}
	t, exports := &tree{}, map[string]string{}
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var pkg struct {
			ImportPath, Dir, Export string
			GoFiles                 []string
			DepOnly                 bool
		}
		if err := decoder.Decode(&pkg); err != nil {
			return nil, err
		}
		exports[pkg.ImportPath] = pkg.Export
		if pkg.DepOnly || strings.Contains(pkg.ImportPath+"/", "/internal/") {
			continue
		}
		t.public = append(t.public, pkg.ImportPath)
		for _, name := range pkg.GoFiles {
			t.sources = append(t.sources, filepath.Join(pkg.Dir, name))
		}
	}
	slices.Sort(t.public)
	t.Importer = importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	return t, nil
}

// changesSince compares the tree with a record.
func (t *tree) changesSince(archive *txtar.Archive) (incompatible, compatible []string, err error) {
	recorded := &recordImporter{archive: archive, others: t, checked: map[string]*types.Package{}}
	for _, file := range archive.Files {
		if !slices.Contains(t.public, file.Name) {
			incompatible = append(incompatible, file.Name+": removed")
			continue
		}
		before, err := recorded.Import(file.Name)
		if err != nil {
			return nil, nil, err
		}
		now, err := t.Import(file.Name)
		if err != nil {
			return nil, nil, err
		}
		for _, change := range apidiff.Changes(before, now).Changes {
			if change.Compatible {
				compatible = append(compatible, now.Name()+"."+change.Message)
			} else {
				incompatible = append(incompatible, now.Name()+"."+change.Message)
			}
		}
		incompatible = append(incompatible, changedKeys(before, now)...)
	}
	return incompatible, compatible, nil
}

// changedKeys lists the fields whose JSON key has changed, which apidiff ignores.
func changedKeys(before, now *types.Package) (changes []string) {
	current := jsonKeys(now)
	for field, key := range jsonKeys(before) {
		if currentKey, exists := current[field]; exists && key != "" && currentKey != key {
			changes = append(changes, fmt.Sprintf("%s.%s: JSON key changed from %q to %q", now.Name(), field, key, currentKey))
		}
	}
	slices.Sort(changes)
	return changes
}

// jsonKeys returns the key in the tag of each "Type.Field".
func jsonKeys(pkg *types.Package) map[string]string {
	keys := map[string]string{}
	for _, name := range pkg.Scope().Names() {
		fields, isStruct := pkg.Scope().Lookup(name).Type().Underlying().(*types.Struct)
		if !isStruct || !token.IsExported(name) {
			continue
		}
		for i := range fields.NumFields() {
			keys[name+"."+fields.Field(i).Name()], _, _ = strings.Cut(reflect.StructTag(fields.Tag(i)).Get("json"), ",")
		}
	}
	return keys
}

// recordImporter type-checks the packages of a record.
type recordImporter struct {
	archive *txtar.Archive
	others  types.Importer
	checked map[string]*types.Package
}

func (r *recordImporter) Import(path string) (*types.Package, error) {
	if pkg := r.checked[path]; pkg != nil {
		return pkg, nil
	}
	i := slices.IndexFunc(r.archive.Files, func(file txtar.File) bool { return file.Name == path })
	if i < 0 {
		return r.others.Import(path)
	}
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, r.archive.Files[i].Data, 0)
	if err != nil {
		return nil, err
	}
	pkg, err := (&types.Config{Importer: r, IgnoreFuncBodies: true}).Check(path, positions, []*ast.File{file}, nil)
	if err != nil {
		return nil, err
	}
	r.checked[path] = pkg
	return pkg, nil
}
