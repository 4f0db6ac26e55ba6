# A version or a pull spec. `bareboot release list` shows the versions.
release: 4.19.0-okd-scos.6
