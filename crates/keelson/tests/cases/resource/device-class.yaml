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

- case: selectors are compiled
  steps:
    - {base: deviceclasses, body: {metadata: {name: $ns}, spec: {selectors: [{cel: {expression: "true"}}]}}}
    - under: spec.selectors.0.cel
      try-create:
        - expression: "device.driver == 'gpu.example.com' && device.attributes['gpu.example.com'].model.matches('^a')"
        - expression: "device.attributes['a'].healthy"
        - expression: "cel.bind(gpu, device.capacity['a'], gpu.memory.compareTo(quantity('1Gi')) >= 0)"
        - expression: "device.attributes['a'].version.isGreaterThan(semver('1.0.0'))"
        - expression: "device.attributes.all(d, device.attributes[d].all(n, device.attributes[d][n].contains(n)))"
        - expression: "device.attributes.all(a, device.attributes.all(b, device.attributes.all(c, a != c)))"
        - expression: "device.attributes.all(a, device.attributes.all(b, device.attributes.all(c, device.attributes.all(d, true))))"
        - expression: "device.attributes['a'].list.all(x, true)"
        - expression: "device.attributes['a'].b.c"
        - expression: "dyn(true)"
        - expression: "device.driver"
        - expression: "device.allowMultipleAllocations"
        - expression: "device.driver =="
        - expression: ""
