- case: rules
  steps:
    - {base: poddisruptionbudgets, body: {metadata: {name: a}}}
    - try-create: [{metadata.name: "A:b"}, {status.disruptionsAllowed: 1}]
    - under: spec
      try-create:
        - {minAvailable: 1, maxUnavailable: 1}
        - minAvailable: 101%
        - maxUnavailable: -1
        - maxUnavailable: "1"
        - selector: {}
        - selector.matchExpressions: [{key: a, operator: In, values: [a b]}]
        - unhealthyPodEvictionPolicy: Odd
    - try-update: [{spec.selector.matchLabels.a: b}, {metadata.resourceVersion: ~}]
    - under: status
      try-status:
        - {disruptionsAllowed: -1, currentHealthy: -1, desiredHealthy: -1, expectedPods: -1}
        - conditions: [{type: a, status: Odd, reason: a b, observedGeneration: -1}, {type: a}]
        - disruptedPods: {A: "2001-01-01T00:00:00Z"}
    - {edit: poddisruptionbudgets/a, body: {spec.minAvailable: 50%}, accept: table}
