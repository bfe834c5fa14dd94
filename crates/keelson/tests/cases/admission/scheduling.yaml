- case: Priority
  steps:
    - {post: priorityclasses, body: {metadata: {name: $ns}, value: 9, preemptionPolicy: Never}, quiet: true}
    - base: pods
      body: &pod {metadata: {name: a}, spec: {containers: [{name: c, image: i}]}}
      pick: &priority [spec.priority, spec.priorityClassName, spec.preemptionPolicy]
      settle: true
    - under: spec
      try-create:
        - priorityClassName: $ns
        - priorityClassName: system-node-critical
        - priorityClassName: absent
        - {priorityClassName: $ns, priority: 9}
        - {priorityClassName: $ns, priority: 8}
        - {priorityClassName: $ns, preemptionPolicy: PreemptLowerPriority}
        - priority: 1
    - {under: spec, try-update: [{priority: ~, preemptionPolicy: ~}]}

- case: TaintNodesByCondition
  steps:
    - {base: nodes, body: {metadata: {name: $ns}}, pick: spec}
    - under: spec
      try-create:
        - taints: [{key: a, effect: NoExecute}]
        - taints: [{key: node.kubernetes.io/not-ready, value: own, effect: NoSchedule}]
    - {under: spec, try-update: [{taints: ~}]}

- case: DefaultTolerationSeconds
  steps:
    - {base: pods, body: *pod, pick: spec.tolerations}
    - under: spec
      try-create:
        - tolerations: [{operator: Exists}]
        - tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists}]
        - tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}]

- case: RuntimeClass
  steps:
    - {post: runtimeclasses, body: {metadata: {name: $ns-bare}, handler: h}, quiet: true}
    - post: runtimeclasses
      quiet: true
      body:
        metadata: {name: $ns}
        handler: h
        overhead: {podFixed: {memory: 1Ki}}
        scheduling:
          nodeSelector: {a: b}
          tolerations: [{key: k, value: v, effect: NoExecute, tolerationSeconds: 5}, {key: e, operator: Exists}]
    - base: pods
      body: {metadata: {name: a}, spec: {runtimeClassName: $ns, containers: [{name: c, image: i}]}}
      pick: [spec.overhead, spec.nodeSelector, spec.tolerations]
      settle: true
    - under: spec
      try-create:
        - runtimeClassName: absent
        - runtimeClassName: $ns-bare
        - {runtimeClassName: $ns-bare, overhead: {memory: 1Ki}}
        - {runtimeClassName: ~, overhead: {memory: 1Ki}}
        - overhead: {memory: "1024"}
        - overhead: {memory: 2Ki}
        - nodeSelector: {a: b, c: d}
        - nodeSelector: {a: c}
    - under: spec
      pick: spec.tolerations
      try-create:
        - tolerations: [{operator: Exists}]
        - tolerations: [{operator: Exists, effect: NoExecute, tolerationSeconds: 4}]
        - tolerations: [{key: e, value: v}, {key: x, value: v}, {key: x, value: v}]
        - tolerations: [{key: k, value: v, effect: NoExecute}]
        - tolerations: [{key: k, value: v, effect: NoExecute, operator: Equal, tolerationSeconds: 4}]
        - tolerations: [{key: k, value: v, effect: NoExecute, tolerationSeconds: 5}]
