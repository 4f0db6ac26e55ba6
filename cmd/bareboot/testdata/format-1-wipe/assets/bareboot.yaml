release: 4.20.2
nodes:
  - hostname: master-0
    wipeDisks: [{serialNumber: S123}, {wwn: "0x5000c500a1b2c3d4"}]
