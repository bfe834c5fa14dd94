- case: rules
  steps:
    - {base: nodes, body: {metadata: {name: $ns}}}
    - under: spec
      try-create:
        - podCIDR: 192.0.2.0/24
        - podCIDRs: ["2001:db8::/64", 192.0.2.0/24]
        - {podCIDR: 192.0.2.0/25, podCIDRs: [192.0.2.128/25]}
        - podCIDRs: [192.0.2.0/25, 192.0.2.0/25]
        - podCIDR: 192.0.2.1/24
        - podCIDR: a
        - taints: [{}, {key: a, value: b c, effect: Odd}]
        - taints: [&taint {key: a, effect: NoExecute, timeAdded: "2001-01-01T00:00:00Z"}, *taint]
        - {externalID: a, configSource: {configMap: {name: a}}}
    - try-create:
        - status: {capacity: {cpu: "0.0001"}, phase: Running, config: {error: a}}
        - status.capacity: {cpu: -1, pods: 500m, a.io/gpu: 500m}
        - status.nodeInfo.swap.capacity: 0
        - metadata.annotations: {scheduler.alpha.kubernetes.io/taints: "{"}
        - metadata.annotations: {scheduler.alpha.kubernetes.io/taints: '[{"key": "a"}]'}
        - metadata.annotations: {scheduler.alpha.kubernetes.io/preferAvoidPods: "{"}
        - metadata.annotations: {scheduler.alpha.kubernetes.io/preferAvoidPods: '{"preferAvoidPods": [{}]}'}
        - metadata.annotations: {scheduler.alpha.kubernetes.io/preferAvoidPods: '{"preferAvoidPods": [{"podSignature": {"podController": {"controller": false}}}]}'}
    - {edit: nodes/$ns, body: {spec.podCIDR: 192.0.2.0/24, spec.providerID: a}, pick: spec}
    - under: spec
      try-update:
        - {podCIDR: ~, podCIDRs: ~, providerID: b}
        - podCIDRs.1: "2001:db8::/64"
        - podCIDR: 192.0.2.0/25
        - externalID: a
        - configSource: {}
    - under: status
      try-status:
        - addresses: [&address {type: InternalIP, address: 127.0.0.1}, *address]
        - addresses: [{type: Odd, address: a b}]
        - allocatable: {memory: -1}
        - config: {active: {configMap: {name: a}}, assigned: {}}
        - {conditions: [{type: Ready}], volumesAttached: [{}], nodeInfo.swap.capacity: 1}
    - try-status: {spec.unschedulable: true, metadata.labels: {a: b}}
    - {get: nodes/$ns, accept: table}
    - {edit: nodes/$ns, body: {spec.unschedulable: true, metadata.labels: {node-role.kubernetes.io/b: "", kubernetes.io/role: a}}, quiet: true}
    - edit: nodes/$ns/status
      body:
        status.conditions: [{type: Ready, status: Unknown}]
        status.addresses: [*address, {type: ExternalIP, address: 127.0.0.2}]
        status.nodeInfo: {kubeletVersion: v1, osImage: os, kernelVersion: k, containerRuntimeVersion: r, architecture: arm64}
      accept: table
      pick: rows
    - {get: "nodes?fieldSelector=spec.unschedulable=true,metadata.name=$ns", pick: items.*.metadata.name}
    - {get: "nodes?fieldSelector=metadata.namespace=a"}
