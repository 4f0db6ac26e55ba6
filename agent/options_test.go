package agent

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryOptionIsCopied(t *testing.T) {
	assertCopiesEachField(t, Options.internal)
	assertCopiesEachField(t, BootOptions.internal)
}

// assertCopiesEachField sets one field at a time, and expects the field of that name, and no other, to be set in the copy.
func assertCopiesEachField[Public, Internal any](t *testing.T, convert func(Public) Internal) {
	for field := range reflect.TypeFor[Public]().Fields() {
		var options Public
		reflect.ValueOf(&options).Elem().FieldByIndex(field.Index).Set(nonZero(t, field.Type))
		var set []string
		for copied, value := range reflect.ValueOf(convert(options)).Fields() {
			if !value.IsZero() {
				set = append(set, copied.Name)
			}
		}
		assert.Equal(t, []string{field.Name}, set, "%T", options)
	}
}

func nonZero(t *testing.T, of reflect.Type) reflect.Value {
	switch of.Kind() {
	case reflect.String:
		return reflect.ValueOf("set").Convert(of)
	case reflect.Bool:
		return reflect.ValueOf(true)
	case reflect.Slice:
		return reflect.MakeSlice(of, 1, 1)
	case reflect.Pointer:
		return reflect.New(of.Elem())
	case reflect.Func:
		return reflect.MakeFunc(of, func([]reflect.Value) []reflect.Value { return nil })
	default:
		require.FailNow(t, "add a case for this type", of.String())
		return reflect.Value{}
	}
}
