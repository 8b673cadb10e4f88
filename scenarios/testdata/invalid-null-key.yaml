duration: 10s
~: 1
