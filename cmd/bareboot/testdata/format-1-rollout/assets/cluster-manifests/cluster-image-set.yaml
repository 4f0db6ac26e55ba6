apiVersion: hive.openshift.io/v1
kind: ClusterImageSet
metadata:
  name: openshift-4.20.2
spec:
  releaseImage: 127.0.0.1:42743/ocp/release@sha256:b4f611896d2db55efd43ef262eeebdc63ef4f504c1d3df16198f7dcb87305957
