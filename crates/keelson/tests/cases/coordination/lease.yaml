- case: rules
  steps:
    - {base: leases, body: {metadata: {name: a}, spec: {holderIdentity: a, renewTime: "2001-01-01T00:00:00.123456Z"}}}
    - under: spec
      try-create:
        - {leaseDurationSeconds: 0, leaseTransitions: -1}
        - {strategy: Odd, preferredHolder: b}
        - renewTime: "2001-01-01T00:00:00Z"
    - try-update: [{metadata.resourceVersion: ~}, {spec.holderIdentity: ~}]
    - {get: leases/a, accept: table}
    - {put: leases/b, body: {}}
