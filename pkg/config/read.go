package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bareboot/bareboot/internal/format/yamldoc"
)

// documentName tells apart the documents of one file, by a character that no file name has.
func documentName(file string, index int) string { return fmt.Sprintf("%s\x00%d", file, index) }

func fileOf(document string) string {
	file, _, _ := strings.Cut(document, "\x00")
	return file
}

// text reads a file, and reports whether it exists and could be read.
func (c *loader) text(file string) ([]byte, bool) {
	text, err := readText(c.files, file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.fail(idFileRead, field{file: file}, err.Error(), "check that it is the right file and that you may read it")
	}
	return text, err == nil
}

// exists reports a file that a setting names, and that is not there.
func (c *loader) exists(at field, file string) bool {
	_, err := c.files.stat(file)
	switch {
	case errors.Is(err, errOutsideFS):
		c.fail(idFileRead, at, err.Error(), "put the file inside it, and use a path relative to its root")
	case err != nil:
		c.fail(idFileRead, at, err.Error(), "use a path relative to the asset directory")
	}
	return err == nil
}

// list returns the entries of a directory, without the hidden ones that editors and archives leave.
func (c *loader) list(dir string) []fs.DirEntry {
	entries, err := c.files.readDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.fail(idFileRead, field{file: dir}, err.Error(), "check that it is a directory and that you may read it")
	}
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return strings.HasPrefix(entry.Name(), ".") })
}

func isYAML(name string) bool {
	return slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(name)))
}

// parse returns the documents of a file, and whether it exists and is YAML.
func (c *loader) parse(file string) ([]*yamldoc.Document, bool) {
	text, ok := c.text(file)
	if !ok {
		return nil, false
	}
	return c.parseText(file, text)
}

func (c *loader) parseText(file string, text []byte) ([]*yamldoc.Document, bool) {
	documents, problem := yamldoc.Parse(text)
	if problem != nil {
		c.addProblem(file, *problem, SeverityError)
	}
	return documents, problem == nil
}

// read decodes a file of one document, and reports whether it exists and is YAML.
func (c *loader) read(file string, into any, unknownKeys Severity) bool {
	documents, ok := c.parse(file)
	switch {
	case !ok, len(documents) == 0 && (file == SettingsFile || file == c.Settings.Extends || file == BMCFile):
		return false
	case len(documents) == 0:
		c.fail(idYAMLSyntax, field{file: file}, "the file is empty", "fill it in, or remove it")
		return false
	case len(documents) > 1:
		c.addProblem(file,
			yamldoc.Problem{Place: documents[1].Place(""), Message: fmt.Sprintf("the file has %d YAML documents", len(documents)),
				Remedy: "remove the --- line above this one, or move what follows it to a file of its own"}, unknownKeys)
	}
	return c.decode(file, documents[0], into, unknownKeys)
}

// ignoreUnknownKeys is the severity for a document of which we read a part.
const ignoreUnknownKeys Severity = ""

// decode reports whether the document as a whole has the right type.
func (c *loader) decode(name string, document *yamldoc.Document, into any, unknownKeys Severity) bool {
	_, problems := document.Decode(into)
	c.documents[name] = document.Outline()
	for _, problem := range problems {
		c.addProblem(fileOf(name), problem, unknownKeys)
	}
	return !slices.ContainsFunc(problems, func(p yamldoc.Problem) bool { return p.Path == "" })
}

func (c *loader) addProblem(file string, p yamldoc.Problem, unknownKeys Severity) {
	d := Diagnostic{
		Position: Position{File: file, Line: p.Line, Column: p.Column},
		Severity: SeverityError, Check: idYAMLSyntax, Field: p.Path, Message: p.Message, Remedy: p.Remedy,
	}
	switch p.Kind {
	case yamldoc.WrongType:
		d.Check = idValueType
	case yamldoc.UnknownKey:
		d.Check = idUnknownKey
		d.Severity = unknownKeys
	case yamldoc.Syntax:
	}
	if d.Severity != ignoreUnknownKeys {
		c.found = append(c.found, d)
	}
}
