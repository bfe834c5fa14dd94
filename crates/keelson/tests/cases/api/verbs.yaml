- case: create, get, update and delete
  steps:
    - {post: configmaps, body: {metadata: {name: a}, data: {k: one}}, save: first}
    - {post: configmaps, body: {metadata: {name: a}}}
    - {get: configmaps/a}
    - {get: configmaps/a, accept: application/yaml, show: content-type}
    - {get: configmaps/a, accept: metadata}
    - {get: configmaps/a, accept: table}
    - {get: configmaps/a, accept: text/html}
    - {edit: configmaps/a, body: {data.k: two}}
    - {put: configmaps/a, body: "${first}", says: the object has been modified}
    - {put: configmaps/a, body: {data: {k: three}}}
    - {put: configmaps/a, body: {data: {k: three}}}
    - {put: configmaps/a, body: {metadata: {name: b}}}
    - {put: configmaps/b, body: {}}
    - {delete: configmaps/a}
    - {delete: configmaps/a}
    - {get: configmaps/a}

- case: dry runs store nothing
  steps:
    - {post: "configmaps?dryRun=All", body: {metadata: {name: a}}}
    - {get: configmaps/a}
    - {post: configmaps, body: {metadata: {name: a}}}
    - {merge: "configmaps/a?dryRun=All", body: {data: {k: v}}}
    - {delete: "configmaps/a?dryRun=All"}
    - {get: configmaps/a}
    - {post: "configmaps?dryRun=Some", body: {metadata: {name: b}}}

- case: metadata
  steps:
    - {base: configmaps, body: {metadata: {name: a}}}
    - under: metadata
      try-create:
        - name: ~
        - {name: ~, generateName: a-}
        - {name: ~, generateName: A-}
        - name: ${253*a}
        - name: ${254*a}
        - name: ..
        - namespace: other
        - generation: 7
        - uid: mine
        - creationTimestamp: "2001-01-01T00:00:00Z"
        - deletionTimestamp: "2001-01-01T00:00:00Z"
        - labels: {a/b/c: x}
        - labels: {a: "${64*x}"}
        - annotations: {Example.com/a: x}
        - annotations: {a: "${262144*x}"}
        - finalizers: [bare]
        - finalizers: [orphan, foregroundDeletion]
        - ownerReferences: [{}]
        - ownerReferences: [{apiVersion: v1, kind: Event, name: e, uid: u}]
        - ownerReferences: [&owner {apiVersion: v1, kind: Pod, name: p, uid: u, controller: true}, *owner]
        - ownerReferences: [*owner, {<<: *owner, uid: v}]
    - under: metadata
      try-update:
        - uid: other
        - uid: ~
        - resourceVersion: ~
        - resourceVersion: "1"
        - generation: 7
        - generateName: b-
        - creationTimestamp: "2001-01-01T00:00:00Z"
        - deletionTimestamp: "2001-01-01T00:00:00Z"
        - deletionGracePeriodSeconds: 5

- case: unknown and repeated fields
  steps:
    - {post: "configmaps?dryRun=All", body: &odd '{"metadata": {"name": "a", "name": "b"}, "date": {}}'}
    - {post: "configmaps?dryRun=All&fieldValidation=Ignore", body: *odd}
    - {post: "configmaps?dryRun=All&fieldValidation=Strict", body: *odd, says: 'unknown field "date"'}
    - {post: configmaps, body: {metadata: {name: a}, data: {k: 1}}}
    - {post: configmaps, body: {kind: Secret, metadata: {name: a}}}
    - {post: configmaps, body: "metadata: {name: a}", type: application/yaml}
    - {post: configmaps, body: "name=a", type: text/plain}

- case: other users
  steps:
    - {get: configmaps, as: ada}
    - {get: configmaps, token: wrong}
    - {get: configmaps, headers: {Authorization: ""}}
    - post: rolebindings
      body: {metadata: {name: b}, roleRef: {kind: Role, name: r}, subjects: [{kind: Group, name: readers}]}
    - {post: roles, body: {metadata: {name: r}, rules: [{apiGroups: [""], resources: [configmaps], verbs: [list]}]}}
    - {get: configmaps, as: [ada, readers], settle: true}
    - {get: configmaps/a, as: [ada, readers]}
