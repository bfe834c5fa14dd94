- flags: [--emulated-version=1.29]
- include: discovery.cases
- include: features.cases
- include: expressions.cases
- include: roles.cases

- case: priority levels in v1beta3
  steps:
    - base: &beta prioritylevelconfigurations.v1beta3.flowcontrol.apiserver.k8s.io
      body: {metadata: {name: $ns}, spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {}}}}}
    - try-create:
        - spec.limited.nominalConcurrencyShares: 7
        - metadata.annotations: {flowcontrol.k8s.io/v1beta3-preserve-zero-concurrency-shares: ""}
    - {get: prioritylevelconfigurations/$ns, pick: [apiVersion, spec]}
    - {get: flowschemas.v1beta3.flowcontrol.apiserver.k8s.io/endpoint-controller, pick: [apiVersion, spec]}
    - {get: flowschemas/workload-leader-election, pick: [spec]}
