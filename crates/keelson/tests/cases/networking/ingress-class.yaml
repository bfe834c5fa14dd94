- case: rules
  steps:
    - {base: ingressclasses, body: {metadata: {name: $ns}, spec: {controller: a.io/b, parameters: {apiGroup: a.io, kind: A, name: a}}}}
    - under: spec
      try-create:
        - controller: ~
        - controller: a/b c
        - controller: a.io/${250*b}
        - parameters: {apiGroup: A}
        - parameters.scope: Odd
        - parameters.scope: Namespace
        - {parameters.scope: Namespace, parameters.namespace: A}
        - parameters.namespace: a
    - try-update: [{spec.controller: a.io/c}, {spec.parameters: ~}]
    - {get: ingressclasses/$ns, accept: table}
