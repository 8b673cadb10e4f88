version: 2
length: 10s
