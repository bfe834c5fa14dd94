- case: rules
  steps:
    - base: replicasets
      body:
        metadata: {name: a}
        spec:
          selector: {matchExpressions: [{key: app, operator: In, values: [b, a]}]}
          template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
    - under: spec
      try-create:
        - {replicas: -1, minReadySeconds: -1}
        - selector: {}
        - template: ~
        - template.spec.restartPolicy: Never
    - try-update: [{spec.selector.matchLabels.app: a}, {spec.template.spec.containers.0.image: b}, {metadata.annotations.a: b}]
    - under: status
      try-status:
        - {replicas: 1, fullyLabeledReplicas: 2, readyReplicas: 2, availableReplicas: 3}
        - {observedGeneration: -1, terminatingReplicas: -1}
    - {get: replicasets/a, accept: table}
    - {get: replicasets/a/scale, pick: status}
    - {get: "replicasets?fieldSelector=status.replicas=0", pick: items.*.metadata.name}
