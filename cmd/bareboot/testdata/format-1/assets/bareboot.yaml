hardwareMinimums:
  singleNode:
    memoryMiB: 12288
kernelArguments:
- console=ttyS1
release: 127.0.0.1:37269/ocp/release:4.20.2-x86_64
