- case: rules
  steps:
    - {base: volumeattachments, body: {metadata: {name: $ns}, spec: {attacher: a, nodeName: a, source: {persistentVolumeName: a}}}}
    - try-create: {status.attached: true}
    - under: spec
      try-create:
        - {attacher: ~, nodeName: ~, source: ~}
        - {attacher: a b, nodeName: A, source.persistentVolumeName: ""}
        - source.persistentVolumeName: A
        - source.inlineVolumeSpec: &inline {accessModes: [ReadWriteOnce], csi: {driver: a, volumeHandle: a}}
        - source: {inlineVolumeSpec: *inline}
        - source.persistentVolumeName: ~
          source.inlineVolumeSpec: {capacity: {storage: 1}, claimRef: {}, storageClassName: a, volumeMode: Block, persistentVolumeReclaimPolicy: Delete, nodeAffinity: {}}
    - try-update: [{spec.nodeName: b}, {status.attached: true}]
    - under: status
      try-status:
        - {attachError.message: "${262145*a}", detachError.message: "${262145*a}", attachmentMetadata.a: "${262145*a}"}
        - detachError: {errorCode: -1}
    - try-status: {metadata.labels.a: b, spec.nodeName: b}
    - {edit: volumeattachments/$ns/status, body: {status.attached: true}, accept: table}
