package sitetest

import (
	"context"
	"log/slog"
	"strings"
	"sync"
)

// Log keeps the messages of a logger, from the level Info.
type Log struct {
	mutex sync.Mutex
	lines []string
}

// Logger returns a logger that writes to the log.
func (l *Log) Logger() *slog.Logger { return slog.New(handler{l}) }

// String returns one line for each message, after its level.
func (l *Log) String() string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return strings.Join(l.lines, "\n")
}

type handler struct{ *Log }

func (h handler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }
func (h handler) WithAttrs([]slog.Attr) slog.Handler               { return h }
func (h handler) WithGroup(string) slog.Handler                    { return h }

func (h handler) Handle(_ context.Context, record slog.Record) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.lines = append(h.lines, record.Level.String()+" "+record.Message)
	return nil
}
