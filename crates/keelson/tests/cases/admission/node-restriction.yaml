- case: its Node and its Lease
  steps:
    - {base: nodes, body: {metadata: {name: $ns}}, as: &node ["system:node:$ns", "system:nodes"], quiet: true}
    - as: *node
      quiet: true
      try-create:
        - metadata.name: other
        - metadata.labels: {kubernetes.io/os: linux, x.node.kubernetes.io/a: b, notk8s.io/a: b}
        - metadata.labels: {node-restriction.kubernetes.io/zone: z}
        - metadata.labels: {node-role.kubernetes.io/control-plane: ""}
    - as: *node
      quiet: true
      try-update:
        - spec.unschedulable: true
        - spec.taints: ~
        - metadata.labels: {k8s.io/a: b}
        - metadata.ownerReferences: [{apiVersion: v1, kind: Node, name: x, uid: x}]
    - {delete: nodes/$ns, as: *node}
    - post: &leases /apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases?dryRun=All
      body: {metadata: {name: $ns}}
      as: *node
      quiet: true
    - {post: *leases, body: {metadata: {name: other}}, as: *node}
    - {post: csinodes, body: {metadata: {name: other}}, as: *node}
    - post: certificatesigningrequests
      as: *node
      body:
        metadata: {name: $ns}
        spec:
          signerName: kubernetes.io/kubelet-serving
          usages: [server auth]
          # For system:node:other.
          request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHeU1HWUNBUUF3TXpFVk1CTUdBMVVFQ2d3TWMzbHpkR1Z0T201dlpHVnpNUm93R0FZRFZRUUREQkZ6ZVhOMApaVzA2Ym05a1pUcHZkR2hsY2pBcU1BVUdBeXRsY0FNaEFQTHAvdjJidGMrSlNxaVNMdThmNTVJYk9Mdmdic3VoCkdsTmQ2eUluSWRBQm9BQXdCUVlESzJWd0EwRUFZWFhHYlJLZzVGOERSTmRqcHMxR0dMbG56OGw3WGw1bC9HNkkKSXBNMGxZckZSRWkrL2FPU3p0K1FUUmxpVHdYUFA2L3R4VThWRDhlSEIvMG55OVZQRHc9PQotLS0tLUVORCBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0K

- case: its Pods and their tokens
  steps:
    - {post: pods, body: {metadata: {name: own}, spec: {nodeName: $ns, containers: &c [{name: c, image: i}]}}, save: own, quiet: true}
    - {post: pods, body: {metadata: {name: far}, spec: {nodeName: other, containers: *c}}, save: far, quiet: true}
    - {merge: pods/own/status, body: {status: {phase: Running}}, as: *node, settle: true, quiet: true}
    - {merge: pods/own/status, body: {metadata: {labels: {a: b}}}, as: *node}
    - {merge: pods/far/status, body: {status: {phase: Running}}, as: *node}
    - {post: serviceaccounts/default/token, body: {}, as: *node}
    - post: serviceaccounts/default/token
      body: {spec: {boundObjectRef: &own {apiVersion: v1, kind: Pod, name: own, uid: "${own.metadata.uid}"}}}
      as: *node
      quiet: true
    - {post: serviceaccounts/default/token, body: {spec: {audiences: [vault], boundObjectRef: *own}}, as: *node}
    - post: serviceaccounts/default/token
      body: {spec: {boundObjectRef: {<<: *own, name: far, uid: "${far.metadata.uid}"}}}
      as: *node
    - {post: pods/far/eviction, body: {}, as: *node}
    - {delete: pods/far, as: *node}
    - {delete: pods/own, as: *node, quiet: true}

- case: mirror Pods
  steps:
    - {post: nodes, body: {metadata: {name: $ns}}, save: node, quiet: true}
    - base: pods
      body:
        metadata:
          name: a
          annotations: {kubernetes.io/config.mirror: m}
          ownerReferences: [{apiVersion: v1, kind: Node, name: $ns, uid: "${node.metadata.uid}", controller: true}]
        spec: {nodeName: $ns, containers: *c}
      as: *node
      settle: true
      quiet: true
    - as: *node
      quiet: true
      try-create:
        - metadata.annotations: ~
        - metadata.ownerReferences: ~
        - metadata.ownerReferences.0.uid: other
        - metadata.ownerReferences.0.controller: false
        - metadata.ownerReferences.0.blockOwnerDeletion: true
        - spec.nodeName: other
        - spec.volumes: [{name: v, hostPath: {path: /a}}]
        - spec.volumes: [{name: v, configMap: {name: c}}]
        - spec.volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]
