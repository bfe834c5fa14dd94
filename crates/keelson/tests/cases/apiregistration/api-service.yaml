# Only a local APIService is stored, so nothing is dialled.
- case: rules
  steps:
    - base: apiservices
      body:
        metadata: {name: v1.rules.example.com}
        spec: {group: rules.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 10}
    - try-create:
        - metadata.name: other
        - metadata.generateName: v1.
        - metadata.finalizers: [plain]
        - {metadata.name: v2., spec.version: v2, spec.group: ~}
        - {metadata.name: 1.A, spec.version: "1", spec.group: A}
    - under: spec
      try-create:
        - {groupPriorityMinimum: 20000, versionPriority: 1000}
        - {groupPriorityMinimum: 20001, versionPriority: 1001}
        - {groupPriorityMinimum: 0, versionPriority: 0}
        - {caBundle: YQ==, insecureSkipTLSVerify: true}
        - service: {namespace: a, name: b}
        - {service: {port: 0}, caBundle: YQ==, insecureSkipTLSVerify: true}
    - try-update:
        - spec.version: v2
        - spec.versionPriority: 20
    - try-status:
        - status.conditions.0.status: Maybe
        - {metadata.labels: {a: b}, spec.versionPriority: 0}
    - {get: apiservices/v1.rules.example.com, accept: table}
