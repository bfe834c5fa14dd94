# The rules match a group that does not exist, so no webhook is ever called.
- case: validating
  steps:
    - base: validatingwebhookconfigurations
      body: &configuration
        metadata: {name: $ns}
        webhooks:
          - &hook
            name: a.example.com
            clientConfig: {url: "https://127.0.0.1:1"}
            rules: [{operations: [CREATE], apiGroups: [none.example.com], apiVersions: [v1], resources: [things]}]
            sideEffects: None
            admissionReviewVersions: [v1]
    - try-create:
        - metadata.finalizers: [plain]
        - webhooks: ~
        - webhooks: [{}, {}]
        - webhooks.1: *hook
    - under: webhooks.0
      try-create:
        - name: example.com
        - {failurePolicy: "", matchPolicy: Other, sideEffects: Some, timeoutSeconds: 0}
        - timeoutSeconds: 31
        - admissionReviewVersions: [v2, v1beta1]
        - admissionReviewVersions: [v2, v2, V3]
        - {namespaceSelector: &bad {matchExpressions: [{key: a, operator: In, values: ["!"]}]}, objectSelector: *bad}
        - matchConditions: [{name: a, expression: "true"}, {name: a, expression: " "}, {name: "!", expression: "true"}, {}]
        - clientConfig: {}
        - clientConfig.service: {name: a, namespace: a}
    - under: webhooks.0.clientConfig
      try-create:
        - url: "https://127.0.0.1:8443/a/b"
        - url: "HTTPS://localhost"
        - url: "https://[::1]:443/"
        - url: "https://localhost:/?#"
        - url: "http://localhost"
        - url: "localhost"
        - url: "localhost:443"
        - url: "127.0.0.1:443"
        - url: "//localhost"
        - url: ""
        - url: "https://"
        - url: "https:///a"
        - url: "https://u:p@localhost"
        - url: "https://@localhost"
        - url: "https://localhost?a"
        - url: "https://localhost#a"
        - url: "https://localhost:port"
        - url: "https://local host"
        - url: "https://localhost/a b"
        - url: "https://localhost/%zz"
        - url: "https://local%41host"
        - url: "https://[::1"
        - url: "https://[::1]x"
        - url: "https://[localhost]"
        - url: "https://[127.0.0.1]"
        - url: "https://a[::1]"
        - url: "https://::1"
        - url: ":a"
        - url: " https://localhost"
        - url: "https://localhost/\n"
        - {url: ~, service: {name: a}}
        - {url: ~, service: {namespace: a, port: 0}}
        - {url: ~, service: {name: a, namespace: a, path: ""}}
        - {url: ~, service: {name: a, namespace: a, path: "/"}}
        - {url: ~, service: {name: a, namespace: a, path: "/a.b/c/"}}
        - {url: ~, service: {name: a, namespace: a, path: "//"}}
        - {url: ~, service: {name: a, namespace: a, path: "a"}}
        - {url: ~, service: {name: a, namespace: a, path: "/a//b"}}
        - {url: ~, service: {name: a, namespace: a, path: "/A"}}
    - under: webhooks.0.rules.0
      try-create:
        - {operations: ~, apiGroups: ~, apiVersions: ~, resources: ~}
        - {operations: ["*", PATCH], apiGroups: ["*", ""], apiVersions: ["*", ""], scope: All}
        - resources: ["", a]
        - resources: ["*/*", a]
        - resources: ["*", a]
        - resources: [a, "*"]
        - resources: ["*", a/b, a/b]
        - resources: [a/*, a/b, "*/c", b/c]
        - resources: [a/b, a/*]
    - try-update:
        - webhooks.0.timeoutSeconds: 5
        - webhooks.0.sideEffects: Unknown
        - metadata.labels: {a: b}
    - {get: validatingwebhookconfigurations/$ns, accept: table}

- case: mutating
  steps:
    - {base: mutatingwebhookconfigurations, body: *configuration}
    - under: webhooks.0
      try-create:
        - reinvocationPolicy: IfNeeded
        - {reinvocationPolicy: Always, name: A, sideEffects: ~}
        - clientConfig: {service: {name: a, namespace: a}}
    - try-update: [{webhooks.0.failurePolicy: Ignore}, {webhooks.1: *hook}]
    - {get: mutatingwebhookconfigurations/$ns, accept: table}
