bundle: usb
pullSecretFile: secret.json
siteServer:
  address: 192.168.111.1
  services: [registry, dns, ntp]
  registryPort: 5443
  forwarders: [127.0.111.53]
  loadBalancers: [127.0.111.3]
