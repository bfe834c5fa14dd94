- case: rules
  steps:
    - base: daemonsets
      body:
        metadata: {name: a}
        spec:
          selector: {matchLabels: {app: a}}
          template: {metadata: {labels: {app: a}}, spec: {nodeSelector: {a: b}, containers: [{name: a, image: a}]}}
    - try-create:
        - metadata.annotations: {deprecated.daemonset.template.generation: "7"}
        - metadata.annotations: {deprecated.daemonset.template.generation: "-1"}
    - under: spec
      try-create:
        - {minReadySeconds: -1, revisionHistoryLimit: -1}
        - selector: ~
        - selector: {}
        - {template.spec.restartPolicy: Never, template.spec.activeDeadlineSeconds: 1}
        - updateStrategy.type: Odd
        - updateStrategy: {type: OnDelete, rollingUpdate: {maxSurge: -1}}
        - updateStrategy.rollingUpdate: {maxSurge: 1}
        - updateStrategy.rollingUpdate: {maxUnavailable: 0}
        - updateStrategy.rollingUpdate: {maxUnavailable: 0, maxSurge: 101%}
    - try-update:
        - spec.template.spec.containers.0.image: b
        - spec.minReadySeconds: 1
        - metadata.annotations: ~
        - spec.selector: {matchExpressions: [{key: app, operator: Exists}]}
    - under: status
      try-status:
        - {currentNumberScheduled: -1, numberMisscheduled: -1, desiredNumberScheduled: -1, numberReady: -1}
        - {updatedNumberScheduled: -1, numberAvailable: -1, numberUnavailable: -1, collisionCount: -1, observedGeneration: -1}
    - {edit: daemonsets/a/status, body: {status: {desiredNumberScheduled: 3, numberReady: 1, collisionCount: 1}}, accept: table}
    - try-status: {status.collisionCount: 0}
