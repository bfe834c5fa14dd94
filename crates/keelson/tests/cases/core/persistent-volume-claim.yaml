- case: creation
  steps:
    - &base
      base: persistentvolumeclaims
      body: {metadata: {name: a}, spec: {storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}
    - under: spec
      try-create:
        - {accessModes: ~, resources: ~}
        - {accessModes: [Odd], volumeMode: Odd, storageClassName: A, volumeAttributesClassName: A}
        - accessModes: [ReadWriteOncePod, ReadOnlyMany]
        - resources.requests.storage: 0
        - resources: {requests: {storage: 100m}, limits: {storage: 100m}}
        - selector.matchExpressions: [{key: a, operator: In, values: [a b]}]
        - dataSource: &claim {kind: PersistentVolumeClaim, name: b}
        - dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: b}
        - dataSource: &other {apiGroup: a.io, kind: Seed, name: b}
        - dataSource: {kind: PersistentVolumeClaim}
        - dataSourceRef: *other
        - dataSourceRef: {<<: *claim, namespace: other}
        - dataSourceRef: {kind: Secret, name: b}
        - dataSourceRef: {apiGroup: A}
        - {dataSource: *claim, dataSourceRef: *other}
    - try-create: {metadata.annotations: &class {volume.beta.kubernetes.io/storage-class: a}}
    - try-update:
        - spec.volumeName: v
        - spec.resources.requests.storage: 3Gi
        - spec.storageClassName: a
        - spec.volumeMode: Block
        - spec.volumeAttributesClassName: a
        - metadata.annotations: *class
    - under: status
      try-status:
        - {capacity: {storage: -1}, accessModes: [Odd], phase: Odd}
        - allocatedResources: {cpu: 1, a.io/b: -1}
        - allocatedResourceStatuses: {storage: Odd, cpu: NodeResizePending}
        - {currentVolumeAttributesClassName: A, modifyVolumeStatus: {status: Odd}, conditions: [{type: a b}]}
    - {get: persistentvolumeclaims/a, accept: table}

- case: once bound
  steps:
    - base: persistentvolumeclaims
      body:
        metadata: {name: a}
        spec: {storageClassName: $ns, volumeName: v, volumeAttributesClassName: a, accessModes: [ReadWriteOnce], resources: {requests: {storage: 3Gi}}}
      quiet: true
    - {post: storageclasses, body: {metadata: {name: $ns}, provisioner: a, allowVolumeExpansion: true}, quiet: true}
    - edit: persistentvolumeclaims/a/status
      body: {status: {phase: Bound, capacity: {storage: 1Gi}, accessModes: [ReadWriteMany, ReadWriteOnce]}}
      accept: table
      pick: rows
    - under: spec
      settle: true
      try-update:
        - resources.requests.storage: 4Gi
        - resources.requests.storage: 2Gi
        - resources.requests.storage: 1Gi
        - resources.limits.storage: 9Gi
        - volumeName: w
        - volumeAttributesClassName: b
        - volumeAttributesClassName: ~
    - {edit: persistentvolumeclaims/a/status, body: {status.currentVolumeAttributesClassName: a}, quiet: true}
    - try-update: [{spec.volumeAttributesClassName: ~}, {spec.volumeAttributesClassName: ""}]
    - {delete: persistentvolumeclaims/a, quiet: true}
    - {get: persistentvolumeclaims/a, accept: table, pick: rows}
