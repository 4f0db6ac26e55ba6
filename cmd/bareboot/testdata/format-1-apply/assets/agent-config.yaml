apiVersion: v1beta1
hosts:
- hostname: master-0
  interfaces:
  - macAddress: "52:54:00:00:01:00"
    name: eno1
  - macAddress: "52:54:00:00:01:01"
    name: eno2
  networkConfig:
    dns-resolver:
      config:
        server:
        - 127.0.111.1
    interfaces:
    - mtu: 1400
      name: eno1
      state: up
      type: ethernet
    - name: eno2
      state: up
      type: ethernet
    - ipv4:
        enabled: false
      ipv6:
        enabled: false
      link-aggregation:
        mode: active-backup
        options:
          miimon: 100
        port:
        - eno1
        - eno2
      name: bond0
      state: up
      type: bond
    - ipv4:
        address:
        - ip: 127.112.125.46
          prefix-length: 24
        dhcp: false
        enabled: true
      ipv6:
        enabled: false
      name: bond0.100
      state: up
      type: vlan
      vlan:
        base-iface: bond0
        id: 100
    routes:
      config:
      - destination: 0.0.0.0/0
        next-hop-address: 127.0.111.1
        next-hop-interface: bond0.100
  role: master
  rootDeviceHints:
    deviceName: /dev/disk/by-path/pci-0000:00:1f.2-ata-1.0
- hostname: master-1
  interfaces:
  - macAddress: "52:54:00:00:02:00"
    name: eno1
  - macAddress: "52:54:00:00:02:01"
    name: eno2
  networkConfig:
    dns-resolver:
      config:
        server:
        - 127.0.111.1
    interfaces:
    - name: eno1
      state: up
      type: ethernet
    - name: eno2
      state: up
      type: ethernet
    - ipv4:
        enabled: false
      ipv6:
        enabled: false
      link-aggregation:
        mode: active-backup
        options:
          miimon: 100
        port:
        - eno1
        - eno2
      name: bond0
      state: up
      type: bond
    - ipv4:
        address:
        - ip: 127.0.111.21
          prefix-length: 24
        dhcp: false
        enabled: true
      ipv6:
        enabled: false
      name: bond0.100
      state: up
      type: vlan
      vlan:
        base-iface: bond0
        id: 100
    routes:
      config:
      - destination: 0.0.0.0/0
        next-hop-address: 127.0.111.1
        next-hop-interface: bond0.100
  role: master
  rootDeviceHints:
    deviceName: /dev/disk/by-path/pci-0000:00:1f.2-ata-1.0
- hostname: master-2
  interfaces:
  - macAddress: "52:54:00:00:03:00"
    name: eno1
  - macAddress: "52:54:00:00:03:01"
    name: eno2
  networkConfig:
    dns-resolver:
      config:
        server:
        - 127.0.111.1
    interfaces:
    - mtu: 1400
      name: eno1
      state: up
      type: ethernet
    - name: eno2
      state: up
      type: ethernet
    - ipv4:
        enabled: false
      ipv6:
        enabled: false
      link-aggregation:
        mode: active-backup
        options:
          miimon: 100
        port:
        - eno1
        - eno2
      name: bond0
      state: up
      type: bond
    - ipv4:
        address:
        - ip: 127.0.111.22
          prefix-length: 24
        dhcp: false
        enabled: true
      ipv6:
        enabled: false
      name: bond0.100
      state: up
      type: vlan
      vlan:
        base-iface: bond0
        id: 100
    routes:
      config:
      - destination: 0.0.0.0/0
        next-hop-address: 127.0.111.1
        next-hop-interface: bond0.100
  role: master
  rootDeviceHints:
    deviceName: /dev/disk/by-path/pci-0000:00:1f.2-ata-1.0
kind: AgentConfig
metadata:
  name: compact
rendezvousIP: 127.112.125.46
