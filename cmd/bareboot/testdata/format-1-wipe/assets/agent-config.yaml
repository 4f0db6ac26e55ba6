apiVersion: v1beta1
hosts:
- hostname: master-0
  interfaces:
  - macAddress: "52:54:00:00:00:10"
    name: eth0
- hostname: master-1
  interfaces:
  - macAddress: "52:54:00:00:00:11"
    name: eth0
- hostname: master-2
  interfaces:
  - macAddress: "52:54:00:00:00:12"
    name: eth0
rendezvousIP: 127.141.216.26
