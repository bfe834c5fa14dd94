- case: sources
  steps:
    - &base
      base: pods
      body:
        metadata: {name: a}
        spec: {automountServiceAccountToken: false, containers: [{name: a, image: a}], volumes: [{name: v}]}
      quiet: true
    - under: spec.volumes.0
      try-create:
        - name: ""
        - name: a.b
        - {emptyDir: {}, hostPath: {path: /a}, secret: {}}
        - emptyDir: {sizeLimit: -1, medium: Odd}
        - hostPath: {path: /a}
        - hostPath: {path: /a/../b, type: Odd}
        - gitRepo: {directory: /a}
        - gitRepo: {repository: a}
        - persistentVolumeClaim: {}
        - image: {reference: "a:1"}
        - image: {pullPolicy: Odd}
        - nfs: {path: a}
        - csi: {driver: "${64*a}", nodePublishSecretRef: {}}
        - csi: {driver: A.b, nodePublishSecretRef: {name: A}}
        - ephemeral: {}
        - ephemeral.volumeClaimTemplate: {metadata: {name: a, labels: {a b: c}}}
        - ephemeral.volumeClaimTemplate.spec: &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 100m}}}
        - iscsi: {targetPortal: a, iqn: "iqn.2001-04.a.b:c"}
        - iscsi: {iqn: a, lun: 256, chapAuthSession: true, initiatorName: a}
        - iscsi: {targetPortal: a, iqn: eui.0123456789abcdef, initiatorName: naa.0123456789abcdef, chapAuthDiscovery: true}
        - iscsi: {targetPortal: "${70*a}", iqn: "iqn.2001-04.a.b:c", initiatorName: "iqn.2001-04.a.b:c"}
        - fc: {}
        - fc: {wwids: [a]}
        - fc: {wwids: [a], targetWWNs: [a]}
        - fc: {targetWWNs: [a], lun: 256}
        - flocker: {}
        - flocker: {datasetName: a/b, datasetUUID: a}
        - rbd: {monitors: [a], image: a}
        - rbd: {}
        - cephfs: {}
        - cinder: {secretRef: {}}
        - glusterfs: {}
        - azureDisk: {diskName: a, diskURI: "https://a/b.vhd"}
        - azureDisk: {diskName: a, diskURI: "https://a/b.vhd", kind: Managed, cachingMode: Odd}
        - azureDisk: {kind: Odd}
        - azureFile: {}
        - awsElasticBlockStore: {partition: 256}
        - gcePersistentDisk: {partition: -1}
        - quobyte: {registry: a, tenant: "${65*a}"}
        - quobyte: {registry: "a:1,b:2", volume: a, tenant: "${65*a}"}
        - scaleIO: {gateway: a, system: a, volumeName: a}
        - scaleIO: {}
        - storageos: {volumeName: A, volumeNamespace: A, secretRef: {}}
        - flexVolume: {options: {Kubernetes.io/a: b, a.k8s.io/b: c, k8s.io.a/b: c}}
        - vsphereVolume: {}
        - photonPersistentDisk: {}
        - portworxVolume: {}
    - try-create:
        - spec.volumes.1: {name: v}
        - {metadata.name: "${252*a}", spec.volumes.0.ephemeral.volumeClaimTemplate.spec: *claim}
        - spec.volumes.0.ephemeral.volumeClaimTemplate.spec: *claim
          spec.volumes.1: {name: w, persistentVolumeClaim: {claimName: a-v}}

- case: files
  steps:
    - *base
    - under: spec.volumes.0
      try-create:
        - secret: {secretName: a}
        - secret: {defaultMode: 512, items: [{}, {key: a, path: /a, mode: -1}, {key: a, path: ..a}, {key: a, path: a/../b}]}
        - configMap: {name: a, items: [{key: a, path: a}, {key: b, path: a}]}
        - configMap: {name: a, items: [{key: a, path: a}, {key: b, path: a/b}]}
        - downwardAPI.items: [{path: a, fieldRef: {fieldPath: metadata.labels}}]
        - downwardAPI.items: [{path: a}, {path: b, fieldRef: {fieldPath: status.podIP}}, {path: c, resourceFieldRef: {resource: limits.cpu}}]
        - downwardAPI.items: [{fieldRef: {fieldPath: metadata.name}, resourceFieldRef: {resource: limits.cpu}}]
        - projected: {}
        - projected.sources: [{}]
        - projected.sources: [{serviceAccountToken: {path: a}}]
        - projected.sources: [{serviceAccountToken: {expirationSeconds: 599}}, {serviceAccountToken: {path: ../a, expirationSeconds: 4294967297}}]
        - projected.sources: [{secret: {}, configMap: {}}]
        - projected.sources: [{secret: &item {name: a, items: [{key: a, path: a}]}}, {configMap: *item}]
        - projected.sources: [{secret: *item}, {serviceAccountToken: {path: a}}]
        - projected.sources: [{secret: *item}, {downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.name}}]}}]
        - projected.sources: [{clusterTrustBundle: {name: a, path: a}}, {podCertificate: {signerName: a.io/b, keyType: ED25519}}]

- case: mounts
  steps:
    - *base
    - under: spec.containers.0
      try-create:
        - volumeMounts: [{}, {name: w, mountPath: /a}, {name: v, mountPath: /a}]
        - volumeMounts: [{name: v, mountPath: a, subPath: /a, subPathExpr: ../a}]
        - volumeMounts: [{name: v, mountPath: /a, mountPropagation: Bidirectional}, {name: v, mountPath: /b, mountPropagation: Odd}]
        - volumeMounts: [{name: v, mountPath: /a, recursiveReadOnly: Enabled, mountPropagation: HostToContainer}]
        - volumeMounts: [{name: v, mountPath: /a, recursiveReadOnly: Odd, readOnly: true}]
        - volumeMounts: [{name: v, mountPath: /a, recursiveReadOnly: IfPossible, readOnly: true}]
        - volumeDevices: [{}, {name: v, devicePath: /a/../b}, {name: w, devicePath: /a}, {name: w, devicePath: /a}]
        - {volumeDevices: [{name: v, devicePath: /a}], volumeMounts: [{name: v, mountPath: /a}]}
