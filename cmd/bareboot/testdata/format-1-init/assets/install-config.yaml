# The cluster. Its hosts are in agent-config.yaml.
apiVersion: v1
metadata:
  name: sno
baseDomain: example.com
controlPlane:
  name: master
  architecture: amd64
  replicas: 1
compute:
  - name: worker
    architecture: amd64
    replicas: 0
networking:
  networkType: OVNKubernetes
  # The hosts' subnets.
  machineNetwork:
    - cidr: 127.0.111.0/24
  # Pods and services. Neither may overlap a network that the cluster must reach.
  clusterNetwork:
    - cidr: 10.128.0.0/14
      hostPrefix: 23
  serviceNetwork:
    - 172.30.0.0/16
# DNS must give the node's address for
# api.sno.example.com, api-int.sno.example.com and *.apps.sno.example.com.
platform:
  none: {}
pullSecret: '{"auths":{"fake":{"auth":"aWQ6cGFzcwo="}}}'
# This key logs in to the hosts as core.
sshKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIMQ78IsGLfAZlGC5WX+Ur+i9XDNDzaAAhFPvmYpI/o2f test
