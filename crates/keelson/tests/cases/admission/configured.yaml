- flags:
    - --admission-control-config-file=$here/configured.config
    - --enable-admission-plugins=EventRateLimit,NamespaceExists,PodNodeSelector,PodTolerationRestriction
    - --disable-admission-plugins=NamespaceLifecycle,ServiceAccount

- case: NamespaceExists
  steps:
    - {post: /api/v1/namespaces/$ns-none/configmaps, body: {metadata: {name: a}}}
    - {post: /api/v1/namespaces/$ns-none/configmaps, body: {metadata: {name: A}}}

- case: PodSecurity
  steps:
    - post: pods?dryRun=All
      body: &bad {metadata: {name: a}, spec: &host {hostPID: true, containers: &containers [{name: c, image: i}]}}
      says: baseline:v1.30
    - {post: "pods?dryRun=All", body: *bad, as: [trusted, "system:masters"], quiet: true}
    - {post: podtemplates, body: {metadata: {name: a}, template: {spec: *host}}, quiet: true}
    - {post: runtimeclasses, body: {metadata: {name: sandbox}, handler: h}, quiet: true}
    - {post: pods, body: {metadata: {name: a}, spec: {<<: *host, runtimeClassName: sandbox}}, quiet: true}
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}}, settle: true, quiet: true}
    - post: namespaces
      body: {metadata: {name: exempt, labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/audit: baseline}}}
      show: warning
      quiet: true
    - {post: /api/v1/namespaces/exempt/pods, body: *bad, quiet: true}
    - {merge: namespaces/exempt, body: {metadata: {labels: {pod-security.kubernetes.io/enforce-version: v1.31}}}, show: warning, quiet: true}

- case: PodNodeSelector
  steps:
    - &create {post: "pods?dryRun=All", body: &pod {metadata: {name: a}, spec: {containers: *containers}}, pick: spec.nodeSelector, settle: true}
    - {<<: *create, body: {metadata: {name: a}, spec: {nodeSelector: {pool: other}, containers: *containers}}}
    - {merge: namespaces/$ns, body: {metadata: {annotations: {scheduler.alpha.kubernetes.io/node-selector: "a=b, c = d"}}}, quiet: true}
    - *create
    - {merge: namespaces/$ns, body: {metadata: {annotations: {scheduler.alpha.kubernetes.io/node-selector: ""}}}, quiet: true}
    - *create
    - {merge: namespaces/$ns, body: {metadata: {annotations: {scheduler.alpha.kubernetes.io/node-selector: "a!=b"}}}, quiet: true}
    - *create
    - {post: namespaces, body: {metadata: {name: narrow}}, quiet: true}
    - post: &narrow /api/v1/namespaces/narrow/pods?dryRun=All
      body: {metadata: {name: a}, spec: {nodeSelector: {disk: fast}, containers: *containers}}
      pick: spec.nodeSelector
    - {post: *narrow, body: {metadata: {name: a}, spec: {nodeSelector: {disk: slow}, containers: *containers}}}

- case: PodTolerationRestriction
  steps:
    - {base: pods, body: *pod, pick: spec.tolerations}
    - under: spec
      pick: spec.tolerations
      try-create:
        - containers.0.resources.requests.cpu: "1"
        - tolerations: [{key: k, value: v}]
        - tolerations: [{key: k, operator: Equal, value: v, effect: NoSchedule}]
        - tolerations: [{key: k, value: v, effect: NoSchedule}]
        - tolerations: [{key: other, operator: Exists, effect: NoExecute, tolerationSeconds: 301}]
        - tolerations: [{key: usual, value: v}]
    - {try-update: [{spec.tolerations.3: {key: other, operator: Exists}}]}
    - merge: namespaces/$ns
      quiet: true
      body:
        metadata:
          annotations:
            scheduler.alpha.kubernetes.io/defaultTolerations: '[{"key": "own", "operator": "Exists"}]'
            scheduler.alpha.kubernetes.io/tolerationsWhitelist: ""
    - &tolerant {post: "pods?dryRun=All", body: {<<: *pod, metadata: {name: b}}, pick: spec.tolerations, settle: true}
    - {merge: namespaces/$ns, body: {metadata: {annotations: {scheduler.alpha.kubernetes.io/tolerationsWhitelist: "[{"}}}, quiet: true}
    - *tolerant

- case: ResourceQuota
  steps:
    - &claim
      post: persistentvolumeclaims?dryRun=All
      body: {metadata: {name: a}, spec: {storageClassName: fast, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
      quiet: true
    - &critical
      post: pods?dryRun=All
      body: {metadata: {name: a}, spec: {priorityClassName: system-node-critical, containers: *containers}}
      quiet: true
    - {post: resourcequotas, body: {metadata: {name: q}}, quiet: true}
    - merge: resourcequotas/q/status
      body: {status: {hard: {fast.storageclass.storage.k8s.io/requests.storage: 1Gi}, used: {fast.storageclass.storage.k8s.io/requests.storage: "0"}}}
      quiet: true
    - {post: resourcequotas, body: {metadata: {name: critical}, spec: {scopes: [PriorityClass]}}, quiet: true}
    - {<<: *claim, settle: true}
    - *critical

- case: EventRateLimit
  steps:
    - {post: events, body: &event {metadata: {generateName: e-}, involvedObject: {namespace: $ns, name: a}}, quiet: true}
    - {post: events, body: *event, until: "429", says: limit reached}
    - {post: "events?dryRun=All", body: *event, quiet: true}
    - {post: events, body: {<<: *event, involvedObject: {namespace: $ns, name: b}}, quiet: true}
