- case: StorageObjectInUseProtection
  steps:
    - post: persistentvolumeclaims?dryRun=All
      body: &claim
        metadata: {name: a}
        spec: &spec {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}
      pick: metadata.finalizers
    - post: persistentvolumes?dryRun=All
      body:
        metadata: {name: $ns, finalizers: [a.example/b]}
        spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /a}}
      pick: metadata.finalizers
    - post: volumeattributesclasses?dryRun=All
      body: {metadata: {name: $ns}, driverName: d, parameters: {a: b}}
      pick: metadata.finalizers

- case: PersistentVolumeClaimResize
  steps:
    - {post: storageclasses, body: {metadata: {name: $ns}, provisioner: p, allowVolumeExpansion: true}, quiet: true}
    - {base: persistentvolumeclaims, body: {metadata: {name: a}, spec: {<<: *spec, storageClassName: $ns}}, quiet: true}
    - {try-update: &grow [{spec.resources.requests.storage: 3Gi}]}
    - {merge: persistentvolumeclaims/a/status, body: &bound {status: {phase: Bound}}, quiet: true}
    - {try-update: *grow, settle: true}
    - {merge: storageclasses/$ns, body: {allowVolumeExpansion: false}, quiet: true}
    - {try-update: *grow, settle: true}
    - {try-update: [{spec.resources.requests.storage: 2048Mi}], quiet: true}
    - {base: persistentvolumeclaims, body: {metadata: {name: b}, spec: {<<: *spec, storageClassName: ""}}, quiet: true}
    - {merge: persistentvolumeclaims/b/status, body: *bound, quiet: true}
    - {try-update: *grow}
