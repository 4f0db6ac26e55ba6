package noproxy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bareboot/bareboot/internal/format/noproxy"
)

func TestCovers(t *testing.T) {
	for host, want := range map[string]bool{
		"a.example.com": true, "a.example.com:5000": true, "example.com": false, "badexample.com": false,
		"192.0.2.9": true, "192.0.3.9": false, "2001:db8::1": true, "2001:db9::1": false,
	} {
		assert.Equal(t, want, noproxy.Covers(".example.com,192.0.2.0/24,2001:db8::/32", host), host)
	}
}

func TestWith(t *testing.T) {
	for list, want := range map[string]string{"": "a", "*": "*", "b,a": "b,a", "aa": "aa,a"} {
		assert.Equal(t, want, noproxy.With(list, "a"), list)
	}
}
