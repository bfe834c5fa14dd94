# The objects of the access tests. Each is made for the names a and b, and in the namespaces one and two.
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: $NAME}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: kube-node-lease}}
- {apiVersion: v1, kind: Secret, metadata: {name: $NAME}, stringData: {key: value}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: $NAME, labels: {side: $NAME}}}
- {apiVersion: v1, kind: Service, metadata: {name: $NAME}, spec: {clusterIP: None, ports: [{port: 80}]}}
- {apiVersion: v1, kind: Event, metadata: {name: $NAME}, involvedObject: {namespace: $NAMESPACE}}
- apiVersion: v1
  kind: Node
  metadata: {name: $NAME}
  spec: {taints: [{key: reserved, effect: NoSchedule}]}
  status:
    addresses: [{type: InternalIP, address: 127.0.0.1}]
    daemonEndpoints: {kubeletEndpoint: {Port: $PORT}}
- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: $NAME}
  spec:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    claimRef: {namespace: one, name: $NAME}
    csi: {driver: disks.example.com, volumeHandle: $NAME, nodePublishSecretRef: {namespace: two, name: $NAME}}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: $NAME}
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, volumeName: $NAME}
- apiVersion: v1
  kind: Pod
  metadata: {name: $NAME, labels: {side: $NAME}}
  spec:
    nodeName: $NAME
    serviceAccountName: $NAME
    containers: [{name: main, image: main, envFrom: [{configMapRef: {name: $NAME}}]}]
    volumes: [{name: disk, persistentVolumeClaim: {claimName: $NAME}}]
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: $NAME}
  spec:
    selector: {matchLabels: {side: $NAME}}
    template: {metadata: {labels: {side: $NAME}}, spec: {containers: [{name: main, image: main}]}}
- {apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: $NAME}}
- {apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: $NAME, namespace: kube-node-lease}}
- {apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: $NAME}, spec: {drivers: []}}
- apiVersion: storage.k8s.io/v1
  kind: VolumeAttachment
  metadata: {name: $NAME}
  spec: {attacher: disks.example.com, nodeName: $NAME, source: {persistentVolumeName: $NAME}}
- apiVersion: resource.k8s.io/v1
  kind: ResourceSlice
  metadata: {name: $NAME}
  spec: {driver: disks.example.com, nodeName: $NAME, pool: {name: $NAME, resourceSliceCount: 1}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: $NAME}
  rules: [{verbs: [get], apiGroups: [""], resources: [secrets], resourceNames: [$NAME]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: $NAME}
  rules: [{verbs: [get], apiGroups: [""], resources: [pods]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: $NAME}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: $NAME}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: $NAME}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NAME}
- {apiVersion: example.com/v1, kind: Widget, metadata: {name: $NAME}}
- {apiVersion: example.com/v1, kind: Gadget, metadata: {name: $NAME}}
