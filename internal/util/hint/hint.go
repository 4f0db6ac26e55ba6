// Package hint keeps what went wrong apart from what to do about it.
package hint

import (
	"errors"
	"fmt"
	"strings"
)

// Error is a failure and the advice that goes with it.
type Error struct {
	Cause error
	Hint  string
}

// Error returns "cause; hint".
func (e *Error) Error() string { return e.Cause.Error() + e.suffix() }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Cause }

func (e *Error) suffix() string { return "; " + e.Hint }

// New returns an error with a fixed message and a hint.
func New(message, hint string) error { return &Error{Cause: errors.New(message), Hint: hint} }

// Wrap adds a hint to an error. It returns nil for nil.
func Wrap(cause error, hint string) error {
	if cause == nil {
		return nil
	}
	return &Error{Cause: cause, Hint: hint}
}

// Errorf is fmt.Errorf for an error that gets a hint, as in Errorf("cannot read %s", name).WithHint("check its owner").
func Errorf(format string, args ...any) Unfinished { return Unfinished{fmt.Errorf(format, args...)} }

// Unfinished is the result of Errorf. It is not an error, so that the hint cannot be forgotten.
type Unfinished struct{ cause error }

// WithHint returns the error.
func (u Unfinished) WithHint(format string, args ...any) error {
	return Wrap(u.cause, fmt.Sprintf(format, args...))
}

// Split returns an error's message, with the context that wraps it, and its hint, which may be empty.
func Split(err error) (message, hint string) {
	hinted, ok := errors.AsType[*Error](err)
	if !ok {
		return err.Error(), ""
	}
	// A hint in the middle of a list of errors belongs to one of them, and stays there.
	message, isLast := strings.CutSuffix(err.Error(), hinted.suffix())
	if !isLast {
		return message, ""
	}
	return message, hinted.Hint
}
