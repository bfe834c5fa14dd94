# Has kubeadm run keelson as the API server. Give this folder to `kubeadm init`, `join` and `upgrade` as --patches.
- op: replace
  path: /spec/containers/0/image
  value: localhost/keelson:v1.34.3_keelson.0.1.0
