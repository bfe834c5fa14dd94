- case: SubjectAccessReview
  steps:
    - {base: subjectaccessreviews, body: {spec: {user: ada, resourceAttributes: {verb: list, resource: pods}}}}
    - try-create: [{metadata.name: a}, {status.allowed: true}]
    - under: spec
      try-create:
        - user: ~
        - groups: ["system:masters"]
        - resourceAttributes: ~
        - nonResourceAttributes: {}
        - {resourceAttributes: ~, nonResourceAttributes: {verb: get, path: /version}, groups: ["system:authenticated"]}
    - under: spec.resourceAttributes
      try-create:
        - fieldSelector: {}
        - fieldSelector: {rawSelector: a, requirements: [{key: a, operator: Exists}]}
        - fieldSelector.rawSelector: "a"
        - fieldSelector.requirements: [{operator: In}, {key: a, operator: Exists, values: [a]}]
        - fieldSelector.requirements: [{key: a, operator: Odd}]
        - labelSelector.rawSelector: "a in"
        - labelSelector.requirements: [{key: a b, operator: In, values: [a b]}]
        - labelSelector.requirements: [{key: a, operator: Odd}]

- case: LocalSubjectAccessReview
  steps:
    - {base: localsubjectaccessreviews, body: {spec: {user: ada, resourceAttributes: {namespace: $ns, verb: list, resource: pods}}}}
    - try-create:
        - metadata.labels.a: b
        - spec.resourceAttributes.namespace: other
        - {spec.resourceAttributes: ~, spec.nonResourceAttributes: {}}

- case: a user asks about itself
  steps:
    - {post: roles, body: {metadata: {name: r}, rules: [{apiGroups: [""], resources: [pods], resourceNames: [p], verbs: [get]}]}, quiet: true}
    - post: rolebindings
      body: {metadata: {name: b}, roleRef: {kind: Role, name: r}, subjects: [{kind: User, name: ada}]}
      quiet: true
    - base: selfsubjectaccessreviews
      body: {spec: {resourceAttributes: {namespace: $ns, verb: get, resource: pods, name: p}}}
      as: ada
      settle: true
    - as: ada
      try-create: [{spec.resourceAttributes.name: q}, {spec.resourceAttributes.subresource: log}, {spec: ~}]
    - {base: selfsubjectrulesreviews, body: {spec: {namespace: $ns}}, as: ada, quiet: true, says: '"resourceNames":["p"]'}
    - try-create: {spec: ~}
