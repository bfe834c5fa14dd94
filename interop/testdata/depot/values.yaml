version: 1
replicas: 2
# What the hook's Pod and the web Pods pretend to do.
migration: succeed
web: run
