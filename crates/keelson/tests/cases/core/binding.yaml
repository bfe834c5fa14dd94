- case: a Pod is bound once
  steps:
    - {post: pods, body: {metadata: {name: a}, spec: {containers: [{name: c, image: i}]}}, quiet: true}
    - {post: pods/a/binding, body: {apiVersion: v1, kind: Binding, metadata: {name: a, resourceVersion: "1"}, target: {name: node}}}
    - {post: "pods/a/binding?dryRun=All", body: &binding {apiVersion: v1, kind: Binding, metadata: {name: a, annotations: {k: v}}, target: {name: node}}}
    - {post: bindings, body: *binding}
    - {get: pods/a, pick: [metadata.annotations, metadata.generation, spec.nodeName, status]}
    - {post: pods/a/binding, body: *binding}
    - {post: pods/b/binding, body: *binding}
