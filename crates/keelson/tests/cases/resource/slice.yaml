- case: rules
  steps:
    - base: resourceslices
      body:
        metadata: {name: $ns}
        spec: {driver: gpu.example.com, pool: {name: p, resourceSliceCount: 1}, nodeName: $ns, devices: [{name: a}]}
    - under: spec
      try-create:
        - driver: GPU.example.com
        - {driver: "", pool: {generation: -1}}
        - nodeName: ~
        - nodeName: ""
        - allNodes: true
        - allNodes: false
        - {nodeName: ~, nodeSelector: {}}
        - {nodeName: ~, nodeSelector: {nodeSelectorTerms: [{}, {}]}}
        - {nodeName: ~, perDeviceNodeSelection: true}
        - sharedCounters: [{}]
        - devices: [{name: a}, {name: a}, {}]
    - under: spec.devices.0
      try-create:
        - {taints: [{}], consumesCounters: [{}], nodeName: n1, allNodes: false, nodeSelector: {}}
        - {bindsToNode: true, bindingConditions: ["!"], bindingFailureConditions: ["!"]}
        - {allowMultipleAllocations: true, capacity: {memory: {value: 1024Mi, requestPolicy: {}}}}
        - capacity: {"1": {value: 1}, a/: {value: 1}}
        - attributes: {a: {int: 0}, b: {bool: false}, Example.com/c: {string: ""}, a/b/c: {int: 1}}
        - attributes: {"": {int: 1}, a: {}, b: {int: 1, bool: true}, c: {string: "${65*a}"}}
        - attributes: {aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa.bbbbbbbbbbbbbbbbbbbb/cccccccccccccccccccccccccccccccccccccccc: {string: "${65*a}"}}
        - attributes: {a: {version: 1.0.0}, b: {version: 1.2.3-rc.0.0a-b+007.x}}
        - attributes: {a: {version: "1.0"}, b: {version: 01.0.0}, c: {version: 1.0.0-01}, d: {version: 1.0.0+}, e: {version: v1.0.0}}
        - attributes: {a: {version: "1.0.0-${59*a}"}}
        - capacity: {c0: {}, c1: {}, c2: {}, c3: {}, c4: {}, c5: {}, c6: {}, c7: {}, c8: {}, c9: {}, c10: {}, c11: {}, c12: {}, c13: {}, c14: {}, c15: {}, c16: {}, c17: {}, c18: {}, c19: {}, c20: {}, c21: {}, c22: {}, c23: {}, c24: {}, c25: {}, c26: {}, c27: {}, c28: {}, c29: {}, c30: {}, c31: {}, c32: {}}
    - under: spec
      try-update:
        - {driver: other, pool.name: q, nodeName: other}
        - pool.generation: 1
        - devices.0.taints: [{key: a, effect: NoSchedule}]
    - {get: resourceslices/$ns, accept: table}
    - {get: "resourceslices?fieldSelector=spec.nodeName=$ns,spec.driver=gpu.example.com", pick: [items.*.metadata.name]}
    - {get: "resourceslices?fieldSelector=spec.nodeName=$ns,spec.driver=other", pick: [items]}
    - {get: "resourceslices?fieldSelector=spec.pool.name=p"}
    - {get: "resourceslices?fieldSelector=metadata.namespace=a"}
