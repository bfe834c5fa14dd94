- case: rules
  steps:
    - base: deployments
      body:
        metadata: {name: a}
        spec:
          selector: {matchLabels: {app: a}}
          template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
    - try-create: [{metadata.name: a.b}, {metadata.name: "${64*a}"}, {status.replicas: 1}]
    - under: spec
      try-create:
        - {replicas: -1, minReadySeconds: -1, revisionHistoryLimit: -1, progressDeadlineSeconds: -1}
        - minReadySeconds: 600
        - selector: ~
        - selector: {}
        - selector.matchLabels.app: b
        - selector.matchExpressions: [{key: app, operator: Odd}]
        - {template.spec.restartPolicy: OnFailure, template.spec.activeDeadlineSeconds: 1}
        - strategy.type: Odd
        - strategy.type: Recreate
        - strategy: {type: Recreate, rollingUpdate: {}}
        - strategy.rollingUpdate: {maxSurge: 0, maxUnavailable: 0%}
        - strategy.rollingUpdate: {maxSurge: 200%, maxUnavailable: 101%}
        - strategy.rollingUpdate: {maxSurge: "1", maxUnavailable: -1}
    - try-update:
        - spec.paused: true
        - metadata.annotations.a: b
        - metadata.labels.a: b
        - spec.selector: {matchExpressions: [{key: app, operator: Exists}]}
        - spec.strategy.type: Recreate
    - try-status:
        - {status: {replicas: 1, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 3}}
        - {status: {observedGeneration: -1, unavailableReplicas: -1, collisionCount: -1}}
        - {status.terminatingReplicas: -1, metadata.labels.a: b, metadata.annotations.a: b}
    - {edit: deployments/a/status, body: {status: {replicas: 2, readyReplicas: 1, collisionCount: 2}}, accept: table}
    - try-status: [{status.collisionCount: 1}, {status.collisionCount: ~}]
    - {get: deployments/a/scale}
    - try-scale: [{spec.replicas: 0}, {spec.replicas: -1}, {metadata.labels.a: b}]
