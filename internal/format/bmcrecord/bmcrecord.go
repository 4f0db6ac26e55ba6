// Package bmcrecord is the format in which a BMC's replies are sent to strangers, and replayed in tests.
package bmcrecord

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// Format is the version that is written.
const Format = 1

// Recording is one session with a BMC.
type Recording struct {
	Format int `json:"format"`
	// System is the path that the BMC's address had, if any.
	System string `json:"system,omitempty"`
	// TLS is the version and the cipher suite.
	TLS string `json:"tls,omitempty"`
	// Problems has the errors of the client.
	Problems []string `json:"problems,omitempty"`
	// Replies are in order. A request that was sent again is listed again only if its status changed.
	Replies []Reply `json:"replies"`
}

// Reply is the answer to one request.
type Reply struct {
	Method       string            `json:"method"`
	Path         string            `json:"path"`
	Status       int               `json:"status"`
	Milliseconds int64             `json:"milliseconds"`
	Header       map[string]string `json:"header,omitempty"`
	// Body is set if that is JSON, and Text if not.
	Body any    `json:"body,omitempty"`
	Text string `json:"text,omitempty"`
}

// SetBody keeps all of a body that is JSON, and the start of any other.
func (r *Reply) SetBody(body []byte) {
	const maxText = 2048
	if !json.Valid(body) || decode(body, &r.Body) != nil {
		r.Text = string(body[:min(len(body), maxText)])
	}
}

// decode keeps each number as it is written: to a client, 1.0 is no integer.
func decode(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// Parse reads a file.
func Parse(data []byte) (r Recording, err error) {
	if err := decode(data, &r); err != nil {
		return Recording{}, fmt.Errorf("it is not a recording of a BMC: %w", err)
	}
	if r.Format != Format {
		return Recording{}, fmt.Errorf("the recording has format %d, and this version of bareboot reads format %d", r.Format, Format)
	}
	return r, nil
}

// String returns the file, indented so that its sender can read it first.
func (r Recording) String() string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(r) // the bodies were decoded from JSON
	return text.String()
}
