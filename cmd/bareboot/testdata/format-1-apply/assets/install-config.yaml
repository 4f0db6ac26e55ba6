# Three servers that run both the control plane and the workloads.
apiVersion: v1
metadata:
  name: compact
baseDomain: example.com
controlPlane:
  name: master
  replicas: 3
compute:
  - name: worker
    replicas: 0
networking:
  networkType: OVNKubernetes
  machineNetwork:
    - cidr: 127.0.111.0/24
  clusterNetwork:
    - cidr: 10.128.0.0/14
      hostPrefix: 23
  serviceNetwork:
    - 172.30.0.0/16
platform:
  baremetal:
    # Two free addresses in the machine network, for api.compact.example.com
    # and *.apps.compact.example.com.
    apiVIPs:
      - 127.0.111.5
    ingressVIPs:
      - 127.0.111.6
# A placeholder: paste yours from https://console.redhat.com/openshift/install/pull-secret
pullSecret: '{"auths":{"own.example.com":{"auth":"dXNlcjpwYXNzd29yZA=="},"registry.example.com":{"auth":"dXNlcjpwYXNzd29yZA=="}}}'
# A throw-away key: paste your own public key to log in to the hosts as core.
sshKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAB example
