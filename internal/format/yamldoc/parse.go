// Package yamldoc reads YAML as people write it. Keys match in any case,
// scalars take the type that their field needs, every value keeps its line,
// and no message quotes a secret.
package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits of one file. A config of 500 bonded hosts has about 1 MiB.
const (
	MaxSize         = 8 << 20
	maxDepth        = 100
	maxExpandedSize = 4 * MaxSize
	// The parser takes some hundred bytes for each value, however short.
	maxLinesAndCommas = 400_000
	maxListLength     = 10_000
	maxProblems       = 1000
)

// Kind sorts problems by cause.
type Kind int

// The kinds of Problem.
const (
	Syntax Kind = iota
	WrongType
	UnknownKey
)

// Place is a line and a column, from 1. Zero means unknown.
type Place struct{ Line, Column int }

// Problem is a mistake in a document.
type Problem struct {
	Place
	Kind            Kind
	Path            string
	Message, Remedy string
}

func (p *Problem) Error() string {
	text := p.Message + "; " + p.Remedy
	if p.Path != "" {
		text = p.Path + ": " + text
	}
	if p.Line > 0 {
		text = fmt.Sprintf("line %d: %s", p.Line, text)
	}
	return text
}

// Document is one YAML document.
type Document struct {
	root   *yaml.Node
	places map[string]Place
}

// ReadText returns a file of at most MaxSize as UTF-8 without a byte order mark.
func ReadText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadAll(file)
}

// ReadAll is ReadText for a file that is already open.
func ReadAll(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), MaxSize+1))
	if err == nil && len(data) > MaxSize {
		return nil, fmt.Errorf("the file is over the limit of %d MiB", MaxSize>>20)
	}
	return data, err
}

// Parse returns the documents of a file, without the empty ones.
func Parse(text []byte) ([]*Document, *Problem) {
	if bytes.Count(text, []byte("\n"))+bytes.Count(text, []byte(",")) > maxLinesAndCommas {
		message := fmt.Sprintf("the file is over the limit of %d lines and commas", maxLinesAndCommas)
		return nil, &Problem{Place: Place{1, 1}, Message: message,
			Remedy: "check that it is the right file; a cluster has at most 2000 hosts"}
	}
	var documents []*Document
	budget := maxExpandedSize
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, explain(err, strings.Split(string(text), "\n"))
		}
		root := node.Content[0]
		if problem := checkLimits(root, 1, &budget); problem != nil {
			return nil, problem
		}
		if root.Tag != nullTag {
			documents = append(documents, &Document{root: root, places: map[string]Place{}})
		}
	}
}

// checkLimits walks the document with its aliases expanded, until budget is spent.
func checkLimits(node *yaml.Node, depth int, budget *int) *Problem {
	const nodeCost = 16
	*budget -= nodeCost + len(resolve(node).Value)
	switch {
	case depth > maxDepth:
		return &Problem{Place: placeOf(node), Message: fmt.Sprintf("nesting is over the limit of %d levels", maxDepth),
			Remedy: "flatten it, and check that no alias is inside its own anchor"}
	case *budget < 0:
		message := fmt.Sprintf("with its aliases expanded, the file is over the limit of %d MiB", maxExpandedSize>>20)
		return &Problem{Place: placeOf(node), Message: message, Remedy: "use fewer aliases of aliases"}
	}
	for _, child := range resolve(node).Content {
		if problem := checkLimits(child, depth+1, budget); problem != nil {
			return problem
		}
	}
	return nil
}

var (
	errorLine     = regexp.MustCompile(`^line (\d+): `)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	tabIndent     = regexp.MustCompile(`^[ -]*\t\s*[^\s#]`)
)

const (
	curlyQuotes   = "“”‘’„"
	curlyMessage  = "curly quotes, as a word processor or web page makes them, are not YAML quotes"
	curlyRemedy   = `retype them as ' or "`
	nbsp          = "\u00a0"
	nbspMessage   = "the line has no-break spaces, as text copied from a web page does"
	nbspRemedy    = "retype them as plain spaces"
	quotingRemedy = "put the value in single quotes"
)

// explain looks near a syntax error for the causes that cannot be seen in an editor.
func explain(err error, lines []string) *Problem {
	problem := &Problem{
		Message: strings.TrimPrefix(err.Error(), "yaml: "),
		Remedy:  "check the indentation, colons and quotes on this line and around it",
	}
	if match := errorLine.FindStringSubmatch(problem.Message); match != nil {
		problem.Line, _ = strconv.Atoi(match[1])
		problem.Message = strings.TrimPrefix(problem.Message, match[0])
	}
	if match := unknownAnchor.FindStringSubmatch(problem.Message); match != nil {
		// The name may be a password that starts with an asterisk.
		problem.Message = "a value starts with * but names no anchor"
		problem.Remedy = "define the anchor above, or " + quotingRemedy
		for i, line := range lines {
			if column := strings.Index(line, "*"+match[1]); column >= 0 {
				problem.Place = Place{i + 1, column + 1}
				break
			}
		}
		return problem
	}
	if strings.Contains(problem.Message, "UTF-8") || strings.Contains(problem.Message, "control characters") {
		problem.Remedy = "save the file as UTF-8 text"
		return problem
	}
	// The parser names the line of the mistake or of what it was reading before.
	for i := max(problem.Line-1, 0); i < len(lines); i++ {
		line, _, _ := strings.Cut(lines[i], "#")
		switch {
		case tabIndent.MatchString(line):
			place := Place{i + 1, strings.Index(line, "\t") + 1}
			return &Problem{Place: place, Message: "the line is indented with a tab", Remedy: "indent with spaces"}
		case strings.ContainsAny(line, curlyQuotes):
			return &Problem{Place: Place{i + 1, strings.IndexAny(line, curlyQuotes) + 1}, Message: curlyMessage, Remedy: curlyRemedy}
		case strings.Contains(line, nbsp):
			return &Problem{Place: Place{i + 1, strings.Index(line, nbsp) + 1}, Message: nbspMessage, Remedy: nbspRemedy}
		}
	}
	problem.Message = "not valid YAML: " + problem.Message
	problem.Place = Place{max(problem.Line, 1), 1}
	return problem
}

// Place returns where the value at a path was written or, for one that was left
// out, where its nearest parent was. It knows the values that Decode has read.
func (d *Document) Place(path string) Place {
	for path = strings.ToLower(path); path != ""; path = path[:max(strings.LastIndexAny(path, ".["), 0)] {
		if place, ok := d.places[path]; ok {
			return place
		}
	}
	return placeOf(d.root)
}

// Outline returns a document that has only the places, and not the tree, which is most of a large file's memory.
func (d *Document) Outline() *Document {
	return &Document{root: &yaml.Node{Line: d.root.Line, Column: d.root.Column}, places: d.places}
}

// Has reports whether Decode found a value at a path.
func (d *Document) Has(path string) bool {
	_, ok := d.places[strings.ToLower(path)]
	return ok
}

func placeOf(node *yaml.Node) Place { return Place{node.Line, node.Column} }

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
