# The node reboots once to take this. Choose the CPUs for your server.
apiVersion: performance.openshift.io/v2
kind: PerformanceProfile
metadata:
  name: cell
spec:
  cpu: {reserved: 0-3, isolated: 4-31}
  hugepages:
    defaultHugepagesSize: 1G
    pages: [{size: 1G, count: 16}]
  realTimeKernel: {enabled: true}
  nodeSelector: {node-role.kubernetes.io/master: ""}
  machineConfigPoolSelector: {pools.operator.machineconfiguration.openshift.io/master: ""}
