defaults:
  disableCertificateVerification: true
# Keep this file out of git, or use passwordEnv or passwordFile.
hosts:
  - hostname: master-0
    address: http://127.0.0.1:37665
    username: "admin"
    password: "bmc-p4ssw0rd"
  - hostname: master-1
    address: http://127.0.0.1:37293
    username: "admin"
    password: "bmc-p4ssw0rd"
  - hostname: master-2
    address: http://127.0.0.1:34161
    username: "admin"
    password: "bmc-p4ssw0rd"
  - hostname: w0
    address: http://127.0.0.1:39879
    username: "admin"
    password: "bmc-p4ssw0rd"
