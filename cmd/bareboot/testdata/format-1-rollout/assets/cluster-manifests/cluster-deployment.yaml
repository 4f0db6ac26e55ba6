apiVersion: hive.openshift.io/v1
kind: ClusterDeployment
metadata:
  name: compact
spec:
  baseDomain: example.com
  clusterInstallRef:
    group: extensions.hive.openshift.io
    kind: AgentClusterInstall
    name: compact
    version: v1beta1
  clusterName: compact
  controlPlaneConfig:
    servingCertificates: {}
  installed: false
  platform: {}
  pullSecretRef:
    name: compact-pull-secret
