defaults:
  disableCertificateVerification: true
# Keep this file out of git, or use passwordEnv or passwordFile.
hosts:
  - hostname: sno-0
    address: redfish-virtualmedia+http://127.0.0.1:35151/redfish/v1/Systems/1
    username: "admin"
    passwordEnv: "BMC_PASSWORD"
