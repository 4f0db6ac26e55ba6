# A sample to edit. Every value here is made up; `bareboot agent validate` checks yours.
apiVersion: v1beta1
kind: AgentConfig
metadata:
  name: example

# The address of the control-plane host that runs the installer.
# Without it, that is the first such host below with a static address.
rendezvousIP: 192.0.2.10

# Time servers. A site without internet access needs one.
# additionalNTPSources:
#   - 192.0.2.1

# Where hosts fetch the files of boot-artifacts/, for PXE and a minimal ISO.
# bootArtifactsBaseURL: http://192.0.2.1:8080/boot
# minimalISO: true

# Optional: a host that is not listed uses DHCP and gets any role.
hosts:
  - hostname: master-0
    role: master # or worker, or arbiter
    # The disk to erase and install on. Every hint given must match.
    rootDeviceHints:
      serialNumber: S0000000000001
    # A MAC finds the card; its name only has to match networkConfig.
    interfaces:
      - name: eno1
        macAddress: "00:00:5e:00:53:01"
    # An NMState document. Leave it out for DHCP.
    networkConfig:
      interfaces:
        - name: eno1
          type: ethernet
          state: up
          ipv4:
            enabled: true
            dhcp: false
            address:
              - ip: 192.0.2.10
                prefix-length: 24
      dns-resolver:
        config:
          server:
            - 192.0.2.1
      routes:
        config:
          - destination: 0.0.0.0/0
            next-hop-address: 192.0.2.1
            next-hop-interface: eno1
