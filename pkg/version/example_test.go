package version_test

import (
	"fmt"

	"github.com/bareboot/bareboot/pkg/version"
)

func ExampleParse() {
	release, _ := version.Parse("4.17.3")
	fmt.Println(release.HasAuth(), release.HasArbiter())
	// Output: true false
}
