package addnodes

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/bareboot/bareboot/internal/store/assetdir"
	"github.com/bareboot/bareboot/internal/workflow"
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

func newReport() *report {
	now := time.Now().UTC()
	return &report{ID: "report-addnodes-" + now.Format("200601021504"), Start: now}
}

func (r *report) beginStage(id, description string) {
	r.endStage()
	r.Stages = append(r.Stages, report{ID: id, Description: description, Start: time.Now().UTC()})
}

func (r *report) endStage() {
	if len(r.Stages) > 0 {
		r.Stages[len(r.Stages)-1].End = time.Now().UTC()
	}
}

func (r *report) write(ctx context.Context, options workflow.Options, failure error, describe func(error) string) error {
	r.End = time.Now().UTC()
	r.Result = &result{}
	if failure != nil {
		detail := describe(failure)
		firstLine, _, _ := strings.Cut(detail, "\n")
		r.Result = &result{ExitCode: 1, Message: firstLine, Detail: detail}
	}
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	dir, err := options.OpenDir(ctx)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.Write("report.json", append(text, '\n'), assetdir.Public); err != nil {
		return err
	}
	return dir.Commit()
}
