# The sizes are for a disk of 120 GiB or more.
nodes:
  - role: master
    kernelArguments: [intel_iommu=on, iommu=pt]
    partitions:
      - {mountPath: /var/lib/containers, startMiB: 40000, sizeMiB: 60000}
  - hostname: sno-0
    kernelArguments: [console=ttyS1]
    partitions:
      # The rest of the disk, without a file system, for post-install/storage.yaml.
      - {label: volumes, startMiB: 100000}
    labels:
      example.com/cell: "0417"
operators:
  - name: lvms-operator
  - name: ptp-operator
  - name: sriov-network-operator
