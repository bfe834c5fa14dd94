- case: finalizers hold an object
  steps:
    - {post: configmaps, body: {metadata: {name: a, finalizers: [a.io/one]}}, quiet: true}
    - {delete: configmaps/a}
    - {delete: configmaps/a}
    - {edit: configmaps/a, body: {metadata.finalizers.1: a.io/two}}
    - {edit: configmaps/a, body: {metadata.deletionTimestamp: ~}}
    - {post: configmaps, body: {metadata: {name: a}}, says: object is being deleted}
    - {edit: configmaps/a, body: {metadata.finalizers: ~}}
    - {get: configmaps/a}

- case: propagation
  steps:
    - {post: configmaps, body: {metadata: {name: a}}, quiet: true}
    - {delete: configmaps/a, body: {propagationPolicy: Sideways}}
    - {delete: configmaps/a, body: {propagationPolicy: Orphan, orphanDependents: true}}
    - {delete: configmaps/a, body: {propagationPolicy: Foreground}}
    - {delete: "configmaps/a?propagationPolicy=Orphan"}
    - {delete: configmaps/a, body: {propagationPolicy: Background}}

- case: a grace period can only shrink
  steps:
    - {post: pods, body: {metadata: {name: a}, spec: {nodeName: $ns, containers: [{name: a, image: a}]}}, quiet: true}
    - {delete: pods/a, pick: metadata}
    - {delete: "pods/a?gracePeriodSeconds=60", pick: metadata}
    - {delete: "pods/a?gracePeriodSeconds=10", pick: metadata}
    - {delete: "pods/a?gracePeriodSeconds=0", quiet: true}
    - {get: pods/a}

- case: a collection
  steps:
    - {post: configmaps, body: {metadata: {name: a, labels: {old: "yes"}}}, quiet: true}
    - {post: configmaps, body: {metadata: {name: b}}, quiet: true}
    - {delete: "configmaps?labelSelector=old", settle: true}
    - {get: configmaps, pick: items.*.metadata.name}

- case: a namespace
  steps:
    - {delete: namespaces/$ns}
    - {post: configmaps, body: {metadata: {name: a}}, settle: true}
    - {get: namespaces/$ns, save: ending, quiet: true}
    - {put: namespaces/$ns/finalize, body: {metadata: "${ending.metadata}", status: "${ending.status}"}}
    - {get: namespaces/$ns}
