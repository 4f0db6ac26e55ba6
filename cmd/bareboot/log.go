package main

import (
	"context"
	"log/slog"
	"strconv"
	"strings"

	"github.com/bareboot/bareboot/internal/util/httplog"
)

func (o *output) logger() *slog.Logger { return slog.New(lineHandler{out: o}) }

// lineHandler prints a record as one line: its message, and then its attributes as key=value.
type lineHandler struct {
	out *output
	// attrs are those of WithAttrs, formatted. groups is the prefix of later keys, as in "bmc.request.".
	attrs, groups string
}

func (h lineHandler) Enabled(_ context.Context, level slog.Level) bool {
	return h.out.file != nil || h.out.shows(level)
}

func (h lineHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		h.attrs += h.format(attr)
	}
	return h
}

func (h lineHandler) WithGroup(name string) slog.Handler { return h.inGroup(name) }

func (h lineHandler) inGroup(name string) lineHandler {
	if name != "" {
		h.groups += name + "."
	}
	return h
}

func (h lineHandler) Handle(_ context.Context, record slog.Record) error {
	line := levelPrefix(record.Level) + record.Message + h.attrs
	for attr := range record.Attrs {
		line += h.format(attr)
	}
	h.out.log(record.Level, line)
	if record.Message == httplog.Message {
		h.out.beginLogFile()
	}
	return nil
}

// format returns " key=value", or one such pair for each member of a group.
func (h lineHandler) format(attr slog.Attr) string {
	if attr.Equal(slog.Attr{}) {
		return ""
	}
	value := attr.Value.Resolve()
	if value.Kind() == slog.KindGroup {
		var text strings.Builder
		for _, member := range value.Group() {
			text.WriteString(h.inGroup(attr.Key).format(member))
		}
		return text.String()
	}
	// The pair is masked by itself: a key such as "password" marks a secret, and quoting would disguise a known one.
	key, text, _ := strings.Cut(h.out.mask(attr.Key+"="+value.String()), "=")
	if text == "" || strings.ContainsAny(text, " \t\n\"=") {
		text = strconv.Quote(text)
	}
	return " " + h.groups + key + "=" + text
}

func levelPrefix(level slog.Level) string {
	switch {
	case level >= slog.LevelError:
		return "error: "
	case level >= slog.LevelWarn:
		return "warning: "
	case level >= slog.LevelInfo:
		return ""
	default:
		return "debug: "
	}
}
