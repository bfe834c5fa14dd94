- case: v2
  steps:
    - base: horizontalpodautoscalers
      body: {metadata: {name: a}, spec: {maxReplicas: 3, scaleTargetRef: &target {apiVersion: apps/v1, kind: Deployment, name: a}}}
    - under: spec
      try-create:
        - {minReplicas: 0, maxReplicas: 0}
        - minReplicas: 4
        - scaleTargetRef: {kind: a/b, name: "%"}
        - scaleTargetRef.apiVersion: ~
        - scaleTargetRef: {apiVersion: a/b/c, kind: A, name: a}
        - scaleTargetRef: {kind: ReplicationController, name: a}
        - metrics: [{}, {type: Odd}, {type: Pods}, {type: Resource, pods: &pods {metric: {name: m}, target: &average {type: AverageValue, averageValue: 1}}, resource: {}}]
        - metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 0, averageValue: 0}}}]
        - metrics: [{type: ContainerResource, containerResource: {name: gpu, container: A, target: {type: Odd}}}]
        - metrics: [{type: Pods, pods: {metric: {name: a/b}, target: {type: Value, value: -1}}}]
        - metrics: [{type: Object, object: {}}]
        - metrics: [{type: External, external: {metric: {name: m}, target: {type: Value, value: 1, averageValue: 1}}}]
        - behavior: {}
        - behavior.scaleDown: {stabilizationWindowSeconds: 3601, selectPolicy: Odd, policies: [{}, {type: Pods, value: 1, periodSeconds: 1801}]}
        - behavior.scaleUp: {tolerance: -1}
    - try-update: [{spec.maxReplicas: 5}, {spec.scaleTargetRef.apiVersion: ~}]
    - try-status: [{status: {currentReplicas: -1, desiredReplicas: -1}}, {spec.maxReplicas: 5}]
    - {get: horizontalpodautoscalers/a, accept: table}
    - edit: horizontalpodautoscalers/a
      body:
        spec.behavior.scaleDown.selectPolicy: Disabled
        spec.metrics.1: {type: Pods, pods: *pods}
        spec.metrics.2: {type: External, external: *pods}
        spec.metrics.3: {type: Object, object: {<<: *pods, describedObject: *target}}
      quiet: true
    - edit: horizontalpodautoscalers/a/status
      body:
        status.conditions: [{type: AbleToScale, status: "True"}]
        status.currentMetrics:
          - {type: Resource, resource: {name: cpu, current: {averageUtilization: 40, averageValue: 1}}}
          - {type: Pods, pods: {metric: {name: m}, current: {averageValue: 500m}}}
      accept: table
      pick: rows
    - {get: horizontalpodautoscalers.v1.autoscaling/a}
    - {edit: horizontalpodautoscalers.v1.autoscaling/a, body: {spec.targetCPUUtilizationPercentage: 50}, quiet: true}
    - {get: horizontalpodautoscalers/a}

- case: v1
  steps:
    - {base: horizontalpodautoscalers.v1.autoscaling, body: {metadata: {name: a}, spec: {maxReplicas: 3, scaleTargetRef: *target}}}
    - try-create:
        - spec.targetCPUUtilizationPercentage: 0
        - metadata.annotations: {autoscaling.alpha.kubernetes.io/metrics: "{"}
        - metadata.annotations: {autoscaling.alpha.kubernetes.io/metrics: '[{"type": "Pods"}]'}
        - metadata.annotations: {autoscaling.alpha.kubernetes.io/behavior: '{"scaleUp": {"selectPolicy": "Min"}}'}
    - try-status: {status: {currentReplicas: 1, currentCPUUtilizationPercentage: 5}}
    - {get: horizontalpodautoscalers/a, pick: spec}
