- case: rules
  steps:
    - base: ingresses
      body:
        metadata: {name: a}
        spec:
          ingressClassName: a
          rules: [{host: a.b, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}]}}]
    - try-create:
        - metadata.annotations: &other {kubernetes.io/ingress.class: b}
        - metadata.annotations: {kubernetes.io/ingress.class: a}
        - {metadata.annotations: *other, spec.ingressClassName: ~}
    - under: spec
      try-create:
        - {rules: ~, ingressClassName: A}
        - rules: [{host: 192.0.2.1}, {host: A}, {host: "*"}, {host: "a.*.b"}, {host: "*.a", http: {}}]
        - tls: [{hosts: [A, "*.a", "*a"], secretName: A}]
        - defaultBackend: {}
    - under: spec.rules.0.http.paths.0
      try-create:
        - pathType: ~
        - pathType: Odd
        - path: a
        - path: /a//./../%2f/..
        - {path: "", pathType: ImplementationSpecific}
        - {path: a, pathType: ImplementationSpecific}
        - backend.service: {name: 1a}
        - backend.service.port: {name: A, number: 1}
        - backend.service.port: {name: "1"}
        - backend.service.port.number: 65536
        - backend.resource: {kind: A, name: a}
        - backend: {resource: {apiGroup: A, kind: a/b}}
    - try-update: [{metadata.annotations: *other}, {spec.tls: [{secretName: A}]}, {spec.rules.0.host: c}]
    - under: status.loadBalancer
      try-status:
        - ingress: [{ip: a}, {hostname: 127.0.0.1}, {hostname: A}]
        - ingress: [{ip: 127.0.0.01, ports: [{port: 0, error: a b}]}]
    - {edit: ingresses/a, body: {spec.tls: [{}], spec.rules: [{host: a}, {}, {host: b}, {host: c}, {host: d}]}, quiet: true}
    - {edit: ingresses/a/status, body: {status.loadBalancer.ingress: [{hostname: b}, {ip: 127.0.0.1}]}, accept: table}
