nodes:
- hostname: master-1
  kernelArguments:
  - hugepages=16
  wipeDisks:
  - serialNumber: S123
release: 127.0.0.1:44111/ocp/release:4.20.2-x86_64
