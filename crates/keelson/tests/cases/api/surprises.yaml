# Answers that look like faults, and that clients depend on.

- case: a Pod may repeat a port
  steps:
    - post: pods
      body:
        metadata: {name: a}
        spec: {containers: [{name: a, image: a, ports: [{name: one, containerPort: 7000}, {name: two, containerPort: 7000}]}]}
      pick: spec.containers.0.ports

- case: a Service's ports merge by number alone
  steps:
    - {post: services, body: {metadata: {name: a}, spec: {ports: [{port: 53, protocol: TCP}]}}}
    - {strategic: services/a, body: {spec: {ports: [{port: 53, protocol: UDP}]}}, pick: spec.ports}

- case: JSON patches that fail
  steps:
    - {post: configmaps, body: {metadata: {name: a}}, quiet: true}
    - {json-patch: configmaps/a, body: {op: add, path: /data, value: {}}}
    - {json-patch: configmaps/a, body: [{op: test, path: /metadata/name, value: b}]}
    - {json-patch: configmaps/a, body: [{op: add, path: /data/k, value: v}]}

- case: an applied port's key has the default protocol
  steps:
    - apply: pods/a?fieldManager=one
      body: {spec: {containers: [{name: a, image: a, ports: [{containerPort: 80}]}]}}
      managedFields: true
      pick: metadata.managedFields

- case: applying an empty list again changes nothing
  steps:
    - &binding
      apply: clusterrolebindings/$ns?fieldManager=one
      body: {roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}, subjects: []}
    - {get: "configmaps?watch=1&timeoutSeconds=1&resourceVersion=0"} # lets a second pass
    - *binding
    - {get: "configmaps?watch=1&timeoutSeconds=1&resourceVersion=0"}
    - *binding

- case: a field that cannot be selected is an error
  steps:
    - {get: "pods?fieldSelector=status.qosClass=BestEffort"}

- case: a missing ComponentStatus still warns
  steps:
    - {get: componentstatuses/absent}

- case: a deletion names another UID
  steps:
    - {post: configmaps, body: {metadata: {name: a}}, quiet: true}
    - {delete: configmaps/a, body: {preconditions: {uid: other}}}
    - {delete: configmaps/a, body: {preconditions: {resourceVersion: "1"}}}
