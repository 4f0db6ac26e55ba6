package ignition

import (
	"strings"

	"github.com/bareboot/bareboot/internal/store/redact"
)

const tlsFolder = "/opt/agent/tls"

// addCredentials adds what makes auth/ valid for the cluster, and the scripts' tokens.
func (s *System) addCredentials(files Files) {
	for name, content := range s.Identity.SignerFiles() {
		files.secret(tlsFolder+"/"+name, content)
	}
	masked := redact.Of(s.Manifests, s.fencing())
	if hash := s.Identity.KubeadminHash; hash != "" {
		// The release's installer takes the hash byte for byte, so it has no newline.
		files.secret(tlsFolder+"/kubeadmin-password.hash", []byte(hash))
		masked = append(masked, hash)
	}
	files.secret("/etc/bareboot/user.header", []byte("Authorization: "+s.Identity.Tokens.User+"\n"))
	files.secret("/etc/bareboot/agent.header", []byte("X-Secret-Key: "+s.Identity.Tokens.Agent+"\n"))
	// What agent-gather masks. The kubeadmin password itself never reaches a host.
	files.secret("/etc/bareboot/secrets", []byte(strings.Join(masked, "\n")+"\n"))
}
