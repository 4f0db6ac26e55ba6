apiVersion: v1
kind: Secret
metadata:
  name: compact-pull-secret
stringData:
  .dockerconfigjson: |-
    {
      "auths": {
        "registry.example.com": {
          "auth": "dXNlcjpwYXNzd29yZA=="
        }
      }
    }
