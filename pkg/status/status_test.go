package status_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bareboot/bareboot/pkg/status"
)

func ExampleProblem_String() {
	fmt.Println(status.Problem{ID: "ntp-synced", Message: "The clock is not synchronized"})
	fmt.Println(status.Problem{ID: "ntp-synced", Message: "The clock is not synchronized", Remedy: "add an NTP server"})
	// Output:
	// The clock is not synchronized
	// The clock is not synchronized; add an NTP server
}

func ExampleError() {
	var err error = &status.Error{Reached: status.Bootstrapped, Reason: "timed out", Err: context.DeadlineExceeded}
	if failed, ok := errors.AsType[*status.Error](err); ok && errors.Is(err, context.DeadlineExceeded) {
		fmt.Println(err, "in phase", failed.Reached)
	}
	// Output: timed out in phase bootstrapped
}

func TestBothNamesHaveTheReleasedValue(t *testing.T) {
	text, err := json.Marshal([]any{status.StepArchive, status.StepSetAside, status.CheckInconclusive, status.NotChecked})
	require.NoError(t, err)
	assert.JSONEq(t, `["set-aside", "set-aside", "not checked", "not checked"]`, string(text))
}
