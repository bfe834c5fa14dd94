version: 1
replicas: 2
