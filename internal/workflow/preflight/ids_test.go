package preflight

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/internal/workflow"
)

// walkSource visits every syntax node of a package, without its tests.
func walkSource(t *testing.T, dir string, visit func(ast.Node)) {
	names, err := filepath.Glob(filepath.Join(dir, "*.go"))
	require.NoError(t, err)
	for _, name := range names {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			visit(node)
		}
	}
}

// This reads the source, so that it also covers a check that no other test reaches.
func TestEveryCheckHasAListedID(t *testing.T) {
	constants := map[string]string{}
	walkSource(t, "..", func(node ast.Node) {
		if spec, ok := node.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
			constants["workflow."+spec.Names[0].Name] = strings.Trim(types.ExprString(spec.Values[0]), `"`)
		}
	})

	var subjects int
	var idSources []string
	walkSource(t, ".", func(node ast.Node) {
		switch node := node.(type) {
		case *ast.CompositeLit:
			if node.Type == nil || types.ExprString(node.Type) != "subject" {
				return
			}
			subjects++
			require.NotEmpty(t, node.Elts, "a subject has no id")
			id := types.ExprString(node.Elts[0])
			assert.Contains(t, workflow.CheckIDs(), constants[id], "subject{%s, ...} needs a constant that workflow.CheckIDs lists", id)
		case *ast.KeyValueExpr:
			if types.ExprString(node.Key) == "ID" {
				idSources = append(idSources, types.ExprString(node.Value))
			}
		case *ast.AssignStmt:
			assert.NotRegexp(t, `\.(id|ID)$`, types.ExprString(node.Lhs[0]), "an id is replaced")
		}
	})
	assert.NotZero(t, subjects)
	assert.Equal(t, []string{"s.id"}, idSources, "only subject.result may make a status.Check")
}
