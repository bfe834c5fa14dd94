- case: rules
  steps:
    - {base: csinodes, body: {metadata: {name: $ns}, spec: {drivers: [&driver {name: a, nodeID: a, allocatable: {count: 1}}]}}}
    - under: spec.drivers
      try-create:
        - "1": *driver
        - "0": {name: a b, allocatable: {count: -1}}
        - 0.nodeID: ${257*a}
        - 0.topologyKeys: ["", a, a, A.io/b, a b]
    - under: spec.drivers
      try-update:
        - 0.nodeID: b
        - 0.allocatable.count: 2
        - 0.topologyKeys: [a]
        - 0.name: b
    - {get: csinodes/$ns, accept: table}
