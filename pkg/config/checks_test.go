package config_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/pkg/config"
)

const firstReleaseIDs = `
architecture bmc bmc-unmatched ca-expired capabilities conversion deprecated docker-overlap duplicate-address
duplicate-hostname duplicate-mac extra-manifest feature-gate fencing file-read fips-build-machine gateway-off-subnet
host-address host-count host-prefix hostname ignition ip-stack limit mac-mismatch mirror-ca mirror-credentials
mirror-ntp needs-nmstatectl network-config network-overlap network-type nmstate-labels no-default-route no-dns
no-effect no-upgrade node-exists not-a-ca outside-machine-network platform prefix-mismatch provisioning-network
proxy-catches-cluster proxy-catches-mirror pull-secret pull-secret-auth registries-conf release rendezvous-ip
rendezvous-unowned required service-refuses ssh-key third-party-network topology trust-bundle undeclared-interface
unknown-key unmapped-interface unstable-disk-name unused-interface value value-type vip vip-on-host vsphere yaml-syntax`

func TestCheckIDsKeepThoseOfTheFirstRelease(t *testing.T) {
	assert.IsIncreasing(t, config.CheckIDs())
	assert.Subset(t, config.CheckIDs(), strings.Fields(firstReleaseIDs))
}

// A diagnostic gets its id from a reporting method, or from a Check field. Both must name a constant of checks.go.
func TestEveryReportedIDIsListed(t *testing.T) {
	constants, used := map[string]string{}, map[string]token.Position{}
	positions := token.NewFileSet()
	use := func(id ast.Expr) { used[types.ExprString(id)] = positions.Position(id.Pos()) }
	names, err := filepath.Glob("*.go")
	require.NoError(t, err)
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		file, err := parser.ParseFile(positions, name, nil, 0)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.ValueSpec:
				if name == "checks.go" {
					constants[node.Names[0].Name] = strings.Trim(types.ExprString(node.Values[0]), `"`)
				}
			case *ast.CallExpr:
				called := types.ExprString(node.Fun)
				called = called[strings.LastIndex(called, ".")+1:]
				if len(node.Args) == 4 && slices.Contains([]string{"fail", "willFail", "mayFail", "advise", "report"}, called) {
					use(node.Args[0])
				}
			case *ast.KeyValueExpr:
				if types.ExprString(node.Key) == "Check" {
					use(node.Value)
				}
			case *ast.AssignStmt:
				if strings.HasSuffix(types.ExprString(node.Lhs[0]), ".Check") {
					use(node.Rhs[0])
				}
			}
		}
	}
	delete(used, "check") // the reporting methods' own parameter
	var reported []string
	for name, position := range used {
		require.Contains(t, constants, name, "%s: the id is not a constant of checks.go", position)
		reported = append(reported, constants[name])
	}
	assert.ElementsMatch(t, config.CheckIDs(), reported)
}
