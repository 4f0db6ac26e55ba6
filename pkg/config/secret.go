package config

import (
	"fmt"
	"io"
	"log/slog"
)

const redacted = "[redacted]"

// Secret is text that fmt and slog print as [redacted]. JSON and YAML hold it
// whole, and so does string(s).
type Secret string

// String hides the secret.
func (Secret) String() string { return redacted }

// Format hides the secret under every verb.
func (Secret) Format(state fmt.State, _ rune) { _, _ = io.WriteString(state, redacted) }

// LogValue hides the secret in structured logs.
func (Secret) LogValue() slog.Value { return slog.StringValue(redacted) }
