- case: rules
  steps:
    - base: replicationcontrollers
      body: {metadata: {name: a}, spec: {template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}}}
    - under: spec
      try-create:
        - {replicas: -1, minReadySeconds: -1}
        - template: ~
        - template.metadata: ~
        - selector: {app: b}
        - {template.spec.restartPolicy: Never, template.spec.activeDeadlineSeconds: 1}
    - try-create: {metadata.name: a.b}
    - try-update: [{spec.selector.app: b, spec.template.metadata.labels.app: b}, {spec.replicas: ~}, {status.replicas: 1}]
    - under: status
      try-status:
        - {replicas: -1, observedGeneration: -1}
        - {replicas: 1, fullyLabeledReplicas: 2, readyReplicas: 2, availableReplicas: 3}
    - try-scale: [{spec.replicas: 3}, {spec.replicas: -1}]
    - {get: replicationcontrollers/a/scale}
    - {get: replicationcontrollers/a, accept: table}
    - {get: "replicationcontrollers?fieldSelector=status.replicas=0", pick: items.*.metadata.name}
    - {delete: replicationcontrollers/a, pick: metadata}
