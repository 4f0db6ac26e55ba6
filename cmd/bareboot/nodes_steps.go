package main

import (
	"encoding/json"
	"fmt"
	"log/slog"

	"github.com/bareboot/bareboot/internal/workflow/addnodes"
)

// showSteps prints how a master is replaced. A command is never wrapped, so that it can be pasted.
func (o *output) showSteps(steps []addnodes.Step) {
	o.log(slog.LevelWarn, "\nTo replace the master, do these steps yourself; bareboot runs none of the oc commands:")
	for i, step := range steps {
		o.log(slog.LevelWarn, fmt.Sprintf("%d. %s", i+1, step.Text))
		for _, command := range step.Commands {
			if o.record(command); o.shows(slog.LevelWarn) {
				fmt.Fprintln(o.stderr, "     "+o.clean(command))
			}
		}
	}
	o.log(slog.LevelWarn, "")
}

// addSteps puts them beside the keys of a result in JSON, or alone if there is none.
func (o *output) addSteps(steps []addnodes.Step) {
	keys := map[string]json.RawMessage{}
	if len(steps) == 0 || !o.isJSON() || len(o.document) > 0 && json.Unmarshal(o.document, &keys) != nil {
		return
	}
	keys["steps"], _ = encodeJSON(steps, o.message) // they hold only strings
	_ = o.holdJSON(keys, unmasked)
}
