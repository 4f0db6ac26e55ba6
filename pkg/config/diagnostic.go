package config

import (
	"fmt"
	"slices"
	"strings"
)

// Position is a place in an input file. Line and Column count from 1, and are
// 0 when the whole file is meant.
type Position struct {
	File   string `json:"file"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
}

// String returns file:line:column, without the parts that are not known.
func (p Position) String() string {
	switch {
	case p.Line == 0:
		return p.File
	case p.Column == 0:
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Severity says whether a Diagnostic stops a build.
type Severity string

// An error stops a build; a warning does not.
const (
	SeverityError   Severity = "error"
	SeverityWarning Severity = "warning"
)

// Diagnostic is one problem in an input file. It never holds a secret.
type Diagnostic struct {
	Position
	Severity Severity `json:"severity"`
	// Check is the stable id of the rule that found the problem.
	Check string `json:"check"`
	// Field is a path such as hosts[0].interfaces[1].macAddress.
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
	// WillFail marks a warning about something that builds but cannot install.
	WillFail bool `json:"willFail,omitempty"`
}

// String returns "file:line:column: severity: field: message; remedy".
func (d Diagnostic) String() string {
	parts := []string{d.Position.String(), string(d.Severity), d.Field, d.Message}
	text := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
	if d.Remedy != "" {
		text += "; " + d.Remedy
	}
	return text
}

// Diagnostics lists problems in the order of their files and lines.
type Diagnostics []Diagnostic

// HasErrors reports whether any problem stops a build.
func (ds Diagnostics) HasErrors() bool {
	return slices.ContainsFunc(ds, func(d Diagnostic) bool { return d.Severity == SeverityError })
}

func (ds Diagnostics) hasErrorIn(file string) bool {
	return slices.ContainsFunc(ds, func(d Diagnostic) bool { return d.File == file && d.Severity == SeverityError })
}

// InstallConfigUnreadable reports whether install-config.yaml exists but could
// not be read, parsed or converted from its deprecated forms.
//
// Deprecated: It chooses an exit code of the command line. Use HasErrors, or look at each Diagnostic.
func (ds Diagnostics) InstallConfigUnreadable() bool {
	return slices.ContainsFunc(ds, func(d Diagnostic) bool {
		return d.File == InstallConfigFile && d.Severity == SeverityError &&
			slices.Contains([]string{idFileRead, idYAMLSyntax, idValueType, idConversion}, d.Check)
	})
}

// String returns one line for each problem.
func (ds Diagnostics) String() string {
	lines := make([]string, len(ds))
	for i, d := range ds {
		lines[i] = d.String()
	}
	return strings.Join(lines, "\n")
}

// Error is the failure of a command over problems in its input files.
type Error struct {
	// Diagnostics holds the problems that stopped it.
	Diagnostics Diagnostics
}

// Error returns one line for each problem.
func (e *Error) Error() string { return e.Diagnostics.String() }
