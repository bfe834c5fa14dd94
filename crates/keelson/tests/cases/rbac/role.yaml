- case: Role
  steps:
    - {base: roles, body: {metadata: {name: "A:b"}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}}
    - try-create:
        - metadata.name: a%b
        - rules: ~
        - rules: [{}]
        - rules.0.nonResourceURLs: [/a]
        - rules: [{nonResourceURLs: [/a], verbs: [get]}]
    - try-update: {rules.0.verbs: ~}
    - {get: "roles/A:b", accept: table}

- case: ClusterRole
  steps:
    - {base: clusterroles, body: {metadata: {name: $ns}, rules: [{nonResourceURLs: [/a], verbs: [get]}]}}
    - try-create:
        - rules.0.resourceNames: [a]
        - aggregationRule: {}
        - aggregationRule.clusterRoleSelectors: [{}]
        - aggregationRule.clusterRoleSelectors: [{matchExpressions: [{key: a, operator: In, values: [a b]}]}]
    - {get: clusterroles/$ns, accept: table}
