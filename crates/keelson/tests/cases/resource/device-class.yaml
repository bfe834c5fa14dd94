- case: rules
  steps:
    - base: deviceclasses
      body:
        metadata: {name: $ns}
        spec:
          selectors: [{cel: {expression: "true"}}]
          config: [{opaque: {driver: gpu.example.com, parameters: {a: 1}}}]
    - try-create:
        - metadata.name: A
        - metadata.finalizers: [plain]
        - spec.extendedResourceName: not a name
        - spec.selectors: [{}, {cel: {expression: " "}}, {cel: {expression: "'${10240*a}' == ''"}}]
        - spec.config.1: {}
        - spec.config: [{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{}]
    - under: spec.config.0.opaque
      try-create:
        - driver: GPU.example.com
        - driver: ""
        - driver: ${64*a}
        - parameters: ~
        - parameters: [1]
        - parameters: text
        - parameters: {a: "${10233*a}"}
    - {try-create: [{spec.config.0.opaque.parameters.a: "${10232*a}"}], quiet: true}
    - try-update:
        - spec.config: ~
        - spec.extendedResourceName: example.com/gpu
        - metadata.labels: {a: b}
    - {get: deviceclasses/$ns, accept: table}
