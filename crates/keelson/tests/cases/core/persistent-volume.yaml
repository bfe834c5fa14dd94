- case: rules
  steps:
    - base: persistentvolumes
      body: {metadata: {name: $ns}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {driver: a, volumeHandle: a}}}
    - under: spec
      try-create:
        - {accessModes: ~, capacity: ~, csi: ~}
        - capacity: {storage: 0, cpu: 1}
        - capacity.storage: 100m
        - {accessModes: [ReadWriteOncePod, Odd, ReadOnlyMany], persistentVolumeReclaimPolicy: Odd, volumeMode: Odd, storageClassName: A}
        - persistentVolumeReclaimPolicy: Recycle
        - volumeAttributesClassName: ""
        - nodeAffinity: {}
        - nfs: {server: a, path: /a}
        - csi: {controllerExpandSecretRef: {}, controllerPublishSecretRef: {name: A, namespace: a.b}, nodeStageSecretRef: {}}
        - {csi.nodePublishSecretRef: {name: a.b}, csi.nodeExpandSecretRef: {name: a.b, namespace: a}}
        - {csi: ~, hostPath: {path: /}, persistentVolumeReclaimPolicy: Recycle}
        - {csi: ~, hostPath: {path: /a}, volumeAttributesClassName: a, mountOptions: [ro]}
        - {csi: ~, local: {path: a/..}}
        - {csi: ~, glusterfs: {endpoints: a, path: a, endpointsNamespace: ""}}
        - {csi: ~, glusterfs: {endpoints: a, path: a, endpointsNamespace: A}}
        - {csi: ~, azureFile: {secretName: a, shareName: a, secretNamespace: ""}}
        - {csi: ~, iscsi: {targetPortal: "${60*a}", iqn: "iqn.2001-04.a.b:c", initiatorName: "iqn.2001-04.a.b:c", secretRef: {}}}
        - {csi: ~, cinder: {volumeID: a, secretRef: {}}}
        - {csi: ~, storageos: {volumeName: a, secretRef: {}}}
        - {csi: ~, rbd: {monitors: [a], image: a}}
        - {csi: ~, cephfs: {monitors: [a]}}
        - {csi: ~, scaleIO: {gateway: a, system: a, volumeName: a}}
        - {csi: ~, flexVolume: {options: {k8s.io/a: b}}}
        - nodeAffinity.required.nodeSelectorTerms: &zone [{matchExpressions: [{key: failure-domain.beta.kubernetes.io/zone, operator: In, values: [a]}]}]
    - try-create: {metadata.annotations: {volume.beta.kubernetes.io/storage-class: a, volume.beta.kubernetes.io/mount-options: ro}}
    - under: spec
      try-update:
        - csi.volumeHandle: b
        - csi.controllerExpandSecretRef: {name: a, namespace: a}
        - volumeMode: Block
        - {capacity.storage: 2Gi, storageClassName: a, accessModes: [ReadOnlyMany]}
    - edit: persistentvolumes/$ns
      body: {spec.volumeAttributesClassName: a, spec.claimRef: {namespace: a, name: b}, spec.nodeAffinity.required.nodeSelectorTerms: *zone}
      quiet: true
    - under: spec
      try-update:
        - volumeAttributesClassName: ~
        - nodeAffinity: ~
        - nodeAffinity.required.nodeSelectorTerms.0.matchExpressions.0.values: [b]
        - nodeAffinity.required.nodeSelectorTerms.0.matchExpressions.0.key: topology.kubernetes.io/zone
    - under: status
      try-status:
        - {phase: Bound, lastPhaseTransitionTime: ~}
        - {phase: Bound, lastPhaseTransitionTime: "2001-01-01T00:00:00Z"}
        - lastPhaseTransitionTime: ~
    - {get: persistentvolumes/$ns, accept: table}
