// Package memo does once what several sites need alike.
package memo

import "sync"

// Table keeps results, failures too, for the length of one command. A nil Table keeps none.
type Table struct{ calls sync.Map }

// Do returns the result of the first call with that key, and waits for it if need be. A key always goes with the same type.
func Do[T any](table *Table, key string, compute func() (T, error)) (T, error) {
	if table == nil {
		return compute()
	}
	call, _ := table.calls.LoadOrStore(key, sync.OnceValues(compute))
	return call.(func() (T, error))()
}
