hosts:
- hostname: w0
  interfaces: [{name: eth0, macAddress: "52:54:00:00:09:00"}]
  networkConfig:
    interfaces: [{name: eth0, type: ethernet, state: up, ipv4: {enabled: true, address: [{ip: 127.0.111.30, prefix-length: 8}]}}]
