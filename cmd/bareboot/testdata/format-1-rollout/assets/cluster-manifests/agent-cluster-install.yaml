apiVersion: extensions.hive.openshift.io/v1beta1
kind: AgentClusterInstall
metadata:
  name: compact
spec:
  clusterDeploymentRef:
    name: compact
  imageSetRef:
    name: openshift-4.20.2
  networking:
    clusterNetwork:
    - cidr: 10.128.0.0/14
      hostPrefix: 23
    machineNetwork:
    - cidr: 127.0.0.0/8
    networkType: OVNKubernetes
    serviceNetwork:
    - 172.30.0.0/16
    userManagedNetworking: true
  platformType: None
  provisionRequirements:
    controlPlaneAgents: 3
  sshPublicKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKjECsXsGhC7ESa+0BaAGWKMmL7vPMmgtRXrzMfEI1OV
    example
