# A single node for a cell site: few platform services, on reserved CPUs.
apiVersion: v1
metadata:
  name: telco
baseDomain: example.com
controlPlane:
  name: master
  replicas: 1
compute:
  - name: worker
    replicas: 0
networking:
  networkType: OVNKubernetes
  machineNetwork:
    - cidr: 192.168.111.0/24
  clusterNetwork:
    - cidr: 10.128.0.0/14
      hostPrefix: 23
  serviceNetwork:
    - 172.30.0.0/16
platform:
  none: {}
cpuPartitioningMode: AllNodes
capabilities:
  baselineCapabilitySet: None
  additionalEnabledCapabilities: [Ingress, NodeTuning, OperatorLifecycleManager, marketplace]
# A placeholder: paste yours from https://console.redhat.com/openshift/install/pull-secret
pullSecret: '{"auths":{"registry.example.com":{"auth":"dXNlcjpwYXNzd29yZA=="}}}'
# A throw-away key: paste your own public key to log in to the hosts as core.
sshKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKjECsXsGhC7ESa+0BaAGWKMmL7vPMmgtRXrzMfEI1OV example
