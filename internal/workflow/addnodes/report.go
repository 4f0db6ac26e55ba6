package addnodes

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/workflow/build"
)

// report is report.json, in the format of `oc adm node-image create`.
type report struct {
	ID          string    `json:"id"`
	Description string    `json:"description,omitempty"`
	Start       time.Time `json:"start_time"`
	End         time.Time `json:"end_time"`
	Stages      []report  `json:"stages,omitempty"`
	Result      *result   `json:"result,omitempty"`
}

type result struct {
	ExitCode int    `json:"exit_code"`
	Message  string `json:"error_message,omitempty"`
	Detail   string `json:"detailed_error_message,omitempty"`
}

func (r *report) stage(id, description string, work func() error) error {
	stage := report{ID: id, Description: description, Start: time.Now().UTC()}
	err := work()
	stage.End = time.Now().UTC()
	r.Stages = append(r.Stages, stage)
	return err
}

func (r *report) write(ctx context.Context, options build.Options, failure error) error {
	r.End, r.Result = time.Now().UTC(), &result{}
	if failure != nil {
		r.Result = &result{1, strings.SplitN(failure.Error(), "\n", 2)[0], failure.Error()}
	}
	text, err := json.MarshalIndent(r, "", "  ")
	dir, openErr := build.OpenDir(ctx, options)
	if err := errors.Join(err, openErr); err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.Write("report.json", append(text, '\n'), assetdir.Public); err != nil {
		return err
	}
	return dir.Commit()
}
