- case: a missing namespace
  steps:
    - {post: /api/v1/namespaces/$ns-none/configmaps, body: {metadata: {name: a}}}
    - {delete: /api/v1/namespaces/$ns-none/configmaps/a}
    - post: /apis/authorization.k8s.io/v1/namespaces/$ns-none/localsubjectaccessreviews
      body: {spec: {user: ada, resourceAttributes: {namespace: $ns-none}}}
      quiet: true

- case: a terminating namespace
  steps:
    - {post: configmaps, body: {metadata: {name: a}}, quiet: true}
    - {delete: namespaces/$ns, quiet: true}
    - {post: configmaps, body: {metadata: {name: b}}, settle: true, says: because it is being terminated}
    - {merge: configmaps/a, body: {data: {k: v}}, quiet: true}
    - {delete: configmaps/a, quiet: true}

- case: permanent namespaces
  steps:
    - {delete: "namespaces/default?dryRun=All"}
    - {delete: "namespaces/kube-system?dryRun=All"}
    - {delete: "namespaces/kube-public?dryRun=All"}
    - {delete: "namespaces/kube-node-lease?dryRun=All", quiet: true}
