package redfish

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/bareboot/bareboot/internal/util/hint"
	"github.com/bareboot/bareboot/internal/util/wait"
)

// write sends a change, and waits for the task that the BMC may create for it.
func (c *Client) write(ctx context.Context, r request) error {
	answer, err := c.call(ctx, r)
	if err != nil || answer.status != http.StatusAccepted || answer.header.Get("Location") == "" {
		return err
	}
	monitor := request{method: http.MethodGet, path: answer.header.Get("Location")}
	start := time.Now()
	wasSeen := false
	for time.Since(start) < c.ticks(taskTimeout) {
		answer, err := c.call(ctx, monitor)
		isLate := time.Since(start) > c.ticks(lateTaskTimeout)
		switch {
		case statusOf(err) != http.StatusNotFound:
			wasSeen = true
			if err != nil {
				return err
			}
			if hasEnded, err := taskResult(answer); hasEnded {
				return err
			}
		case wasSeen, r.isDone != nil && r.isDone(), isLate && !r.needsTask:
			return nil // a finished task may be gone
		case isLate:
			return hint.New("the BMC accepted the request, but does not show its task", "see the BMC's job queue")
		}
		pause := cmp.Or(answer.retryAfter(c.endpoint.Tick), c.ticks(1))
		if err := wait.Sleep(ctx, min(pause, c.ticks(longestPause))); err != nil {
			return err
		}
	}
	return hint.New("its task did not finish in time", "see the BMC's job queue")
}

// taskResult goes by the task's state where it has one: an iDRAC may answer 202 for a completed task.
func taskResult(answer reply) (hasEnded bool, err error) {
	var task struct {
		TaskState, TaskStatus string
		Messages              messages
	}
	_ = json.Unmarshal(answer.body, &task)
	isCompleted := task.TaskState == "Completed"
	isAborted := slices.Contains([]string{"Exception", "Killed", "Cancelled"}, task.TaskState)
	if isAborted || isCompleted && task.TaskStatus == "Critical" {
		return true, fmt.Errorf("its task failed: %s", cmp.Or(task.Messages.String(), task.TaskState))
	}
	return isCompleted || task.TaskState == "" && answer.status != http.StatusAccepted, nil
}
