# The hosts. The one that has the rendezvousIP runs the installer.
# A NIC is found by its MAC, so its name here need not be its real one.
apiVersion: v1beta1
kind: AgentConfig
metadata:
  name: sno
rendezvousIP: 127.0.111.20
additionalNTPSources:
  - ntp.example.com
hosts:
  - hostname: sno-0
    role: master
    # Unconfirmed until the host's agent reports this disk, which is erased.
    # Chosen: SSD first, 128 GB
    # Or serialNumber: "secondSN" (SSD second, 128 GB)
    rootDeviceHints:
      serialNumber: "firstSN"
    interfaces:
      - name: eth0
        macAddress: "52:54:00:00:01:00"
      - name: eth1
        macAddress: "52:54:00:00:01:01"
    networkConfig:
      interfaces:
        - name: eth0
          type: ethernet
          state: up
          mtu: 9000
        - name: eth1
          type: ethernet
          state: up
          mtu: 9000
        - name: bond0
          type: bond
          state: up
          mtu: 9000
          link-aggregation:
            mode: 802.3ad
            options:
              miimon: 100
            port:
              - eth0
              - eth1
          ipv4:
            enabled: false
          ipv6:
            enabled: false
        - name: bond0.100
          type: vlan
          state: up
          mtu: 9000
          vlan:
            base-iface: bond0
            id: 100
          ipv4:
            enabled: true
            dhcp: false
            address:
              - ip: 127.0.111.20
                prefix-length: 24
          ipv6:
            enabled: false
      dns-resolver:
        config:
          server:
            - 127.0.111.2
      routes:
        config:
          - destination: 0.0.0.0/0
            next-hop-address: 127.0.111.1
            next-hop-interface: bond0.100
