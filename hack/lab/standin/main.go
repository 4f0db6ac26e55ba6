// Command standin is a fake of the release's programs that the hosts start; the
// name it is run under selects the program. It rejects what the real ones reject, and
// installs nothing. It shares no code with bareboot, so that it cannot share its bugs.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const apiPath = "/api/assisted-install/v2"

func main() {
	name := filepath.Base(os.Args[0])
	log.SetFlags(0)
	log.SetPrefix("fake " + name + ": ")
	var program func() error
	switch name {
	case "assisted-service":
		program = runService
	case "agent-installer-client":
		program = runClient
	case "agent":
		program = runAgent
	case "bash":
		program = runDatabase
	case "coreos-installer":
		program = runCoreOSInstaller
	case "cp":
		program = runCopy
	default:
		log.Fatal("unknown program name")
	}
	if err := program(); err != nil {
		log.Fatalf("level=fatal %v", err)
	}
}

func runCopy() error {
	if len(os.Args) != 3 {
		return errors.New("usage: cp FROM TO")
	}
	data, err := os.ReadFile(os.Args[1])
	if err != nil {
		return err
	}
	return os.WriteFile(os.Args[2], data, 0o755)
}

const databaseURL = "http://127.0.0.1:5432/"

// runDatabase keeps the service's state for as long as its container lives.
func runDatabase() error {
	if !slices.Equal(os.Args[1:], []string{"start_db.sh"}) || os.Getuid() != 26 {
		return errors.New("the database starts only as `bash start_db.sh`, for user postgres")
	}
	stored := make(chan []byte, 1)
	stored <- []byte("{}")
	log.Print("the database is up")
	return http.ListenAndServe("127.0.0.1:5432", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		state := <-stored
		if body, err := io.ReadAll(r.Body); err == nil && r.Method == http.MethodPut {
			state = body
		}
		stored <- state
		_, _ = w.Write(state)
	}))
}

// refusal is an HTTP error response.
type refusal struct {
	status int
	reason string
}

func (r refusal) Error() string { return fmt.Sprintf("HTTP %d: %s", r.status, r.reason) }

func refuse(status int, format string, args ...any) error {
	return refusal{status, fmt.Sprintf(format, args...)}
}

// caller sends JSON requests. Like the real programs, it honors the proxy variables.
type caller struct{ base, header, token string }

func (c caller) call(method, path string, body, reply any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequest(method, c.base+path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	if c.header != "" {
		request.Header.Set(c.header, c.token)
	}
	response, err := (&http.Client{Timeout: 30 * time.Second}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err = io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode >= 300 {
		return refusal{response.StatusCode, string(bytes.TrimSpace(data))}
	}
	if reply == nil {
		return nil
	}
	return json.Unmarshal(data, reply)
}
