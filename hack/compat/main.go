// Command compat records the public API of a release as Go declarations, and its test compares the current API with
// every record, using apidiff. A record is source code, so it needs no Git history and survives a Go upgrade.
//
// To record a release, run this on a checkout of it. Never edit or remove a record.
//
//	go run ./hack/compat CHECKOUT >hack/compat/testdata/VERSION.txtar
package main

import (
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: go run ./hack/compat CHECKOUT")
	}
	tree, err := loadTree(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	archive, err := tree.record()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(txtar.Format(archive)))
}

// record returns one file of declarations for each public package, after checking that they describe it exactly.
func (t *tree) record() (*txtar.Archive, error) {
	archive := &txtar.Archive{Comment: []byte("The public API of a release, written by `go run ./hack/compat`. Do not edit it.\n")}
	for _, path := range t.public {
		pkg, err := t.Import(path)
		if err != nil {
			return nil, err
		}
		source, err := declarations(pkg)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		archive.Files = append(archive.Files, txtar.File{Name: path, Data: source})
	}
	incompatible, compatible, err := t.changesSince(archive)
	if err != nil {
		return nil, err
	}
	if changes := append(incompatible, compatible...); len(changes) > 0 {
		return nil, fmt.Errorf("the declarations differ from the packages:\n%s", strings.Join(changes, "\n"))
	}
	return archive, nil
}
