apiVersion: v1beta1
kind: AgentConfig
metadata:
  name: telco
# The host that runs the installer.
rendezvousIP: 192.168.111.20
hosts:
  - hostname: sno-0
    role: master
    # The MAC finds the card; the name only has to match networkConfig.
    interfaces:
      - name: eno1
        macAddress: "52:54:00:00:01:00"
    networkConfig:
      interfaces:
        - name: eno1
          type: ethernet
          state: up
          mac-address: "52:54:00:00:01:00"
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
            next-hop-interface: eno1
