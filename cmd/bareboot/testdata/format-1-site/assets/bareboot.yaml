bundle: usb
pullSecretFile: secret.json
siteServer:
  address: 127.0.111.2
  services: [registry, dns, ntp]
  registryPort: 5443
  forwarders: [127.0.111.53]
  loadBalancers: [127.0.111.3]
