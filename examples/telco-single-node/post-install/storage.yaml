apiVersion: lvm.topolvm.io/v1alpha1
kind: LVMCluster
metadata:
  name: local
  namespace: openshift-storage
spec:
  storage:
    deviceClasses:
      - name: volumes
        default: true
        deviceSelector:
          paths: [/dev/disk/by-partlabel/volumes]
        thinPoolConfig: {name: pool, sizePercent: 90, overprovisionRatio: 10}
