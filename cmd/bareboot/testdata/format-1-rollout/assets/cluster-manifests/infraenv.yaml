apiVersion: agent-install.openshift.io/v1beta1
kind: InfraEnv
metadata:
  name: compact
spec:
  clusterRef:
    name: compact
  cpuArchitecture: x86_64
  nmStateConfigLabelSelector:
    matchLabels:
      infraenvs.agent-install.openshift.io: compact
  pullSecretRef:
    name: compact-pull-secret
  sshAuthorizedKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKjECsXsGhC7ESa+0BaAGWKMmL7vPMmgtRXrzMfEI1OV
    example
