# A default class reaches every namespace, so these cases need a server to themselves.
- flags: [--default-not-ready-toleration-seconds=7]

- case: DefaultStorageClass
  steps:
    - post: storageclasses
      body: {metadata: {name: $ns-a, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}, provisioner: p}
      quiet: true
    - base: persistentvolumeclaims
      body: &claim {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
      pick: spec.storageClassName
      settle: true
    - try-create:
        - spec.storageClassName: ""
        - spec.storageClassName: other
        - metadata.annotations: {volume.beta.kubernetes.io/storage-class: ""}

- case: DefaultIngressClass
  steps:
    - {post: ingressclasses, body: {metadata: {name: $ns-plain}, spec: &spec {controller: a.example/c}}, quiet: true}
    - post: ingresses?dryRun=All
      body: &ingress {metadata: {name: a}, spec: {defaultBackend: {service: {name: s, port: {number: 80}}}}}
      pick: spec.ingressClassName
    - post: ingressclasses
      body: {metadata: {name: $ns, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}, spec: *spec}
      quiet: true
    - {base: ingresses, body: *ingress, pick: spec.ingressClassName, settle: true}
    - try-create:
        - spec.ingressClassName: other
        - metadata.annotations: {kubernetes.io/ingress.class: other}
    - try-update: [{spec.ingressClassName: ~}]

- case: the default priority and tolerations
  steps:
    - {post: priorityclasses, body: {metadata: {name: $ns}, value: 9, globalDefault: true}, quiet: true}
    - post: pods
      body: {metadata: {name: a}, spec: {containers: [{name: c, image: i}]}}
      pick: [spec.priority, spec.priorityClassName, spec.tolerations]
      settle: true
    - {post: priorityclasses, body: {metadata: {name: $ns-b}, value: 8, globalDefault: true}}
    - {merge: priorityclasses/$ns, body: {description: still the default}, quiet: true}
