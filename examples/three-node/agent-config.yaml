apiVersion: v1beta1
kind: AgentConfig
metadata:
  name: compact
# The host that runs the installer.
rendezvousIP: 192.168.111.20
# Each host has two ports in a bond, and its address on VLAN 100 of the bond.
# The disk that rootDeviceHints chooses is erased.
hosts:
  - hostname: master-0
    role: master
    rootDeviceHints:
      deviceName: /dev/disk/by-path/pci-0000:00:1f.2-ata-1.0
    interfaces:
      - name: eno1
        macAddress: "52:54:00:00:01:00"
      - name: eno2
        macAddress: "52:54:00:00:01:01"
    networkConfig:
      interfaces:
        - name: eno1
          type: ethernet
          state: up
        - name: eno2
          type: ethernet
          state: up
        - name: bond0
          type: bond
          state: up
          link-aggregation:
            mode: active-backup
            options:
              miimon: 100
            port:
              - eno1
              - eno2
          ipv4:
            enabled: false
          ipv6:
            enabled: false
        - name: bond0.100
          type: vlan
          state: up
          vlan:
            base-iface: bond0
            id: 100
          ipv4:
            enabled: true
            dhcp: false
            address:
              - ip: 192.168.111.20
                prefix-length: 24
          ipv6:
            enabled: false
      dns-resolver:
        config:
          server:
            - 192.168.111.1
      routes:
        config:
          - destination: 0.0.0.0/0
            next-hop-address: 192.168.111.1
            next-hop-interface: bond0.100
  - hostname: master-1
    role: master
    rootDeviceHints:
      deviceName: /dev/disk/by-path/pci-0000:00:1f.2-ata-1.0
    interfaces:
      - name: eno1
        macAddress: "52:54:00:00:02:00"
      - name: eno2
        macAddress: "52:54:00:00:02:01"
    networkConfig:
      interfaces:
        - name: eno1
          type: ethernet
          state: up
        - name: eno2
          type: ethernet
          state: up
        - name: bond0
          type: bond
          state: up
          link-aggregation:
            mode: active-backup
            options:
              miimon: 100
            port:
              - eno1
              - eno2
          ipv4:
            enabled: false
          ipv6:
            enabled: false
        - name: bond0.100
          type: vlan
          state: up
          vlan:
            base-iface: bond0
            id: 100
          ipv4:
            enabled: true
            dhcp: false
            address:
              - ip: 192.168.111.21
                prefix-length: 24
          ipv6:
            enabled: false
      dns-resolver:
        config:
          server:
            - 192.168.111.1
      routes:
        config:
          - destination: 0.0.0.0/0
            next-hop-address: 192.168.111.1
            next-hop-interface: bond0.100
  - hostname: master-2
    role: master
    rootDeviceHints:
      deviceName: /dev/disk/by-path/pci-0000:00:1f.2-ata-1.0
    interfaces:
      - name: eno1
        macAddress: "52:54:00:00:03:00"
      - name: eno2
        macAddress: "52:54:00:00:03:01"
    networkConfig:
      interfaces:
        - name: eno1
          type: ethernet
          state: up
        - name: eno2
          type: ethernet
          state: up
        - name: bond0
          type: bond
          state: up
          link-aggregation:
            mode: active-backup
            options:
              miimon: 100
            port:
              - eno1
              - eno2
          ipv4:
            enabled: false
          ipv6:
            enabled: false
        - name: bond0.100
          type: vlan
          state: up
          vlan:
            base-iface: bond0
            id: 100
          ipv4:
            enabled: true
            dhcp: false
            address:
              - ip: 192.168.111.22
                prefix-length: 24
          ipv6:
            enabled: false
      dns-resolver:
        config:
          server:
            - 192.168.111.1
      routes:
        config:
          - destination: 0.0.0.0/0
            next-hop-address: 192.168.111.1
            next-hop-interface: bond0.100
