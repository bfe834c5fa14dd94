- case: rules
  steps:
    - base: statefulsets
      body:
        metadata: {name: a}
        spec:
          selector: {matchLabels: {app: a}}
          template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a, volumeMounts: [{name: v, mountPath: /v}]}]}}
          volumeClaimTemplates: [{metadata: {name: v}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
    - try-create: {metadata.name: a.b}
    - under: spec
      try-create:
        - {replicas: -1, minReadySeconds: -1, ordinals.start: -1}
        - revisionHistoryLimit: -1
        - {podManagementPolicy: Odd, serviceName: a.b}
        - selector: ~
        - persistentVolumeClaimRetentionPolicy: {whenDeleted: Odd, whenScaled: Odd}
        - updateStrategy.type: Odd
        - updateStrategy.type: RollingUpdate
        - updateStrategy: {type: OnDelete, rollingUpdate: {}}
        - updateStrategy.rollingUpdate: {partition: -1}
        - updateStrategy.rollingUpdate: {maxUnavailable: 0}
        - {template.spec.restartPolicy: Never, template.spec.activeDeadlineSeconds: 1}
        - template.spec.containers.0.name: A
        - {template.spec.hostname: A, template.spec.subdomain: A}
        - template.spec.volumes: [{name: v, secret: {}}]
        - volumeClaimTemplates: ~
        - volumeClaimTemplates.0.spec: {}
        - volumeClaimTemplates.0.spec.resources.requests.storage: 100m
    - under: spec
      try-update:
        - {replicas: 3, minReadySeconds: 1, ordinals.start: 1, revisionHistoryLimit: 1, persistentVolumeClaimRetentionPolicy.whenScaled: Delete}
        - serviceName: b
        - podManagementPolicy: Parallel
        - volumeClaimTemplates.0.spec.resources.requests.storage: 2Gi
        - volumeClaimTemplates.0.spec.resources.requests.storage: 1024Mi
        - template.spec.containers.0.name: A
    - under: status
      try-status:
        - {replicas: 1, readyReplicas: 2, currentReplicas: 2, updatedReplicas: 2, availableReplicas: 3}
        - {observedGeneration: -1, collisionCount: -1}
    - {get: statefulsets/a, accept: table}
    - try-scale: {spec.replicas: 2}
