- case: RoleBinding
  steps:
    - base: rolebindings
      body:
        metadata: {name: a}
        roleRef: {kind: Role, name: a}
        subjects: &subjects [{kind: User, name: u}, {kind: Group, name: g}, {kind: ServiceAccount, name: s, namespace: a}]
    - try-create:
        - roleRef: {apiGroup: a, kind: Odd}
        - roleRef.name: a/b
        - subjects: [{}, {kind: User, name: a, apiGroup: a}, {kind: ServiceAccount, name: A, apiGroup: a}]
        - subjects.2.namespace: ~
    - try-update: [{roleRef.kind: ClusterRole}, {subjects: ~}]
    - {get: rolebindings/a, accept: table}

- case: ClusterRoleBinding
  steps:
    - {base: clusterrolebindings, body: {metadata: {name: $ns}, roleRef: {kind: ClusterRole, name: $ns}, subjects: *subjects}}
    - try-create: [{roleRef.kind: Role}, {subjects.2.namespace: ~}]
    - try-update: {roleRef.name: b}
    - {get: clusterrolebindings/$ns, accept: table}
