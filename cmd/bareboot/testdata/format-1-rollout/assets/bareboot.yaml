release: 127.0.0.1:42743/ocp/release:4.20.2-x86_64
