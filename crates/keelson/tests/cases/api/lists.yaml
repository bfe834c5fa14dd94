- case: selectors
  steps:
    - {post: configmaps, body: {metadata: {name: b, labels: {tier: web, rank: "2"}}}, quiet: true}
    - {post: configmaps, body: {metadata: {name: a, labels: {tier: db}}}, quiet: true}
    - {post: configmaps, body: {metadata: {name: c}}, quiet: true}
    - {get: configmaps}
    - {get: configmaps, accept: metadata-list}
    - {get: "configmaps?labelSelector=tier=web", pick: &names items.*.metadata.name}
    - {get: "configmaps?labelSelector=tier!=web", pick: *names}
    - {get: "configmaps?labelSelector=tier in (web, db),!rank", pick: *names}
    - {get: "configmaps?labelSelector=rank%3E1", pick: *names}
    - {get: "configmaps?labelSelector=tier in web"}
    - {get: "configmaps?fieldSelector=metadata.name!=b", pick: *names}
    - {get: "/api/v1/configmaps?fieldSelector=metadata.namespace=$ns,metadata.name=c", pick: *names}
    - {get: "configmaps?fieldSelector=data.k=v"}

- case: pages are one snapshot
  steps:
    - {post: configmaps, body: {metadata: {name: a}}, quiet: true}
    - {post: configmaps, body: {metadata: {name: c}}, quiet: true}
    - {get: "configmaps?limit=1", save: page}
    - {post: configmaps, body: {metadata: {name: b}}, quiet: true}
    - {delete: configmaps/c, quiet: true}
    - {get: "configmaps?limit=5&continue=${page.metadata.continue}"}
    - {get: "configmaps?resourceVersionMatch=Exact&resourceVersion=${page.metadata.resourceVersion}", pick: *names}
    - {get: "configmaps?resourceVersion=1&continue=${page.metadata.continue}"}
    - {get: "configmaps?continue=nonsense"}
    - {get: "configmaps?resourceVersionMatch=Exact"}
    - {get: "configmaps?resourceVersionMatch=Exact&resourceVersion=0"}

- case: a watch sees objects enter and leave its selector
  steps:
    - {post: configmaps, body: {metadata: {name: a}}, save: a, quiet: true}
    - {merge: configmaps/a, body: {metadata: {labels: {seen: "yes"}}}, quiet: true}
    - {merge: configmaps/a, body: {data: {k: v}}, quiet: true}
    - {merge: configmaps/a, body: {metadata: {labels: ~}}, quiet: true}
    - get: configmaps?watch=1&timeoutSeconds=1&labelSelector=seen&resourceVersion=${a.metadata.resourceVersion}
      settle: true
