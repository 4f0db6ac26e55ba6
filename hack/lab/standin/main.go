// Command standin acts, by the name it is run under, as the programs of a
// release that the hosts start. It refuses what the real ones refuse, and
// installs nothing. It shares no code with bareboot, so as not to share its mistakes.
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
	log.SetPrefix("stand-in " + name + ": ")
	program, known := map[string]func() error{
		"assisted-service": runService, "agent-installer-client": runClient, "agent": runAgent, "bash": runDatabase, "cp": runCopy,
	}[name]
	if !known {
		log.Fatal("no program has this name")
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

// refusal is an HTTP status that is not a success.
type refusal struct {
	status int
	reason string
}

func (r refusal) Error() string { return fmt.Sprintf("HTTP %d: %s", r.status, r.reason) }

func refuse(status int, format string, args ...any) error {
	return refusal{status, fmt.Sprintf(format, args...)}
}

// caller sends JSON. Like the real programs, it follows the proxy variables.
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
	if data, err = io.ReadAll(response.Body); err != nil {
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
