package assisted

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/bareboot/bareboot/internal/store/redact"
	"github.com/bareboot/bareboot/pkg/version"
)

// Editor changes a cluster that waits for its install. It is the only holder of the user's token.
type Editor struct {
	*Client
	release version.Version
}

// NewEditor returns a client of the same service that may change it.
func NewEditor(reader *Client, release version.Version, userToken string) Editor {
	client := *reader
	client.header = http.Header{}
	if release.HasAuth() {
		client.header.Set("Authorization", userToken)
	}
	return Editor{&client, release}
}

// RefusedError is the service's refusal of a change.
type RefusedError struct {
	Status int
	Reason string
}

func (e RefusedError) Error() string { return cmp.Or(e.Reason, StatusError(e.Status).Error()) }

func (e Editor) send(ctx context.Context, method, path string, body any) error {
	var text []byte
	if body != nil {
		text, _ = json.Marshal(body) // it holds only strings
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+e.Address+"/api/assisted-install/v2"+path, bytes.NewReader(text))
	if err != nil {
		return err
	}
	request.Header = e.header.Clone()
	request.Header.Set("Content-Type", "application/json")
	response, err := e.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 2 {
		return nil
	}
	// The service's own errors have a reason, and those of its API's schema a message.
	var refusal struct{ Reason, Message string }
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&refusal)
	return RefusedError{response.StatusCode, redact.ByLook(cmp.Or(refusal.Reason, refusal.Message))}
}

func clusterPath(id string) string { return "/clusters/" + url.PathEscape(id) }

func (e Editor) infraEnvPath() string { return "/infra-envs/" + url.PathEscape(e.infraEnvID) }

func (e Editor) hostPath(id string) string { return e.infraEnvPath() + "/hosts/" + url.PathEscape(id) }

// UISettings returns the text that the service keeps for a cluster's clients, and never reads itself.
func (e Editor) UISettings(ctx context.Context, clusterID string) (string, error) {
	var text string
	err := e.Get(ctx, clusterPath(clusterID)+"/ui-settings", &text)
	return text, err
}

// SetUISettings replaces that text.
func (e Editor) SetUISettings(ctx context.Context, clusterID, text string) error {
	return e.send(ctx, http.MethodPut, clusterPath(clusterID)+"/ui-settings", text)
}

// HasInfraEnv reports whether the registration has come to its last step.
func (e Editor) HasInfraEnv(ctx context.Context) (bool, error) {
	var listed []struct{ ID string }
	err := e.Get(ctx, "/infra-envs", &listed)
	return len(listed) > 0, err
}

// HostUpdate is a change to a host. What is empty stays.
type HostUpdate struct{ Name, Role, DiskID string }

// UpdateHost changes a host that has registered.
func (e Editor) UpdateHost(ctx context.Context, hostID string, update HostUpdate) error {
	type disk struct {
		ID   string `json:"id"`
		Role string `json:"role"`
	}
	body := struct {
		Name  string `json:"host_name,omitempty"`
		Role  string `json:"host_role,omitempty"`
		Disks []disk `json:"disks_selected_config,omitempty"`
	}{Name: update.Name, Role: update.Role}
	if update.DiskID != "" {
		body.Disks = []disk{{update.DiskID, "install"}}
	}
	return e.send(ctx, http.MethodPatch, e.hostPath(hostID), body)
}

// SetNTPSources changes those of the infra-env, where the registration put them. The cluster's own cannot be emptied again.
func (e Editor) SetNTPSources(ctx context.Context, sources []string) error {
	return e.send(ctx, http.MethodPatch, e.infraEnvPath(), map[string]string{"additional_ntp_sources": strings.Join(sources, ",")})
}

// SetVIPs changes those of a single-stack cluster. The service refuses an address that a host has seen in use.
func (e Editor) SetVIPs(ctx context.Context, clusterID string, api, ingress netip.Addr) error {
	body := map[string]any{
		"api_vips":     []map[string]string{{"ip": api.String()}},
		"ingress_vips": []map[string]string{{"ip": ingress.String()}},
	}
	if !e.release.ReadsVIPLists() {
		body["api_vip"], body["ingress_vip"] = api.String(), ingress.String()
	}
	return e.send(ctx, http.MethodPatch, clusterPath(clusterID), body)
}
