- case: rules
  steps:
    - {base: csistoragecapacities, body: {metadata: {name: a}, storageClassName: a, capacity: 1024Mi}}
    - try-create:
        - {storageClassName: ~, capacity: -1}
        - {storageClassName: A, maximumVolumeSize: -1}
        - nodeTopology.matchLabels: {a: b c}
        - nodeTopology.matchLabels: {beta.kubernetes.io/os: a}
    - try-update: [{storageClassName: b, nodeTopology: {}}, {capacity: 0}]
    - {get: csistoragecapacities/a, accept: table}
