- case: rules
  steps:
    - base: resourceclaimtemplates
      body:
        metadata: {name: a}
        spec: {spec: {devices: {requests: [{name: one, exactly: {deviceClassName: gpu}}]}}}
    - under: spec
      try-create:
        - metadata: {labels: {a: b}, annotations: {a: b}}
        - metadata: {labels: {}, finalizers: [], ownerReferences: [], managedFields: []}
        - metadata: {labels: {a: "!"}, annotations: {"!": b}}
        - metadata: {name: a, namespace: a, uid: a, generation: 1, finalizers: [a/b], deletionGracePeriodSeconds: 0}
        - spec.devices.requests.0.exactly.adminAccess: true
        - spec.devices.requests.0.exactly.capacity: {requests: {memory: 1Gi}}
        - spec.devices.requests.1: {name: one}
    - try-update:
        - metadata.labels: {a: b}
        - spec.metadata.labels: {a: b}
        - spec.spec.devices.requests.0.exactly.count: -1
    - {get: resourceclaimtemplates/a, accept: table}
