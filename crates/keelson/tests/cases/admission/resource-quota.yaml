# No controller runs, so each case writes its quota's status, which is all that admission reads.
- case: counts
  steps:
    - &quota {post: resourcequotas, body: {metadata: {name: q}}, quiet: true}
    - merge: resourcequotas/q/status
      quiet: true
      body:
        status:
          hard: {configmaps: "1", count/configmaps: "5", count/leases.coordination.k8s.io: "0", count/events: "0", resourcequotas: "1", secrets: "1"}
          used: {configmaps: "0", count/configmaps: "0", count/leases.coordination.k8s.io: "0", count/events: "0", resourcequotas: "1"}
    - {post: "configmaps?dryRun=All", body: &a {metadata: {name: a}}, settle: true, quiet: true}
    - {post: configmaps, body: {metadata: {name: A}}}
    - {post: configmaps, body: *a, quiet: true}
    - post: "configmaps?dryRun=All"
      body: {metadata: {name: b}}
      says: "exceeded quota: q, requested: configmaps=1, used: configmaps=1, limited: configmaps=1"
    - {merge: configmaps/a, body: {data: {k: v}}, quiet: true}
    - {apply: "configmaps/b?fieldManager=m", body: {}}
    - {post: leases, body: *a}
    - {post: resourcequotas, body: *a}
    - {post: secrets, body: *a, says: status unknown for quota}
    - {post: events, body: {metadata: {name: a}, involvedObject: {namespace: $ns}}, quiet: true}
    - {delete: configmaps/a, quiet: true}
    - &used {get: resourcequotas/q, pick: status.used}

- case: Pods
  steps:
    - *quota
    - merge: resourcequotas/q/status
      quiet: true
      body:
        status:
          hard: {pods: "9", count/pods: "9", cpu: "20", limits.cpu: "30", requests.ephemeral-storage: 1Gi, hugepages-2Mi: 4Mi, requests.a.example/gpu: "1"}
          used: {pods: "0", count/pods: "0", cpu: "0", limits.cpu: "0", requests.ephemeral-storage: "0", hugepages-2Mi: "0", requests.a.example/gpu: "0"}
    - {post: runtimeclasses, body: {metadata: {name: $ns}, handler: h, overhead: {podFixed: {cpu: 250m}}}, quiet: true}
    - base: pods
      body: {metadata: {name: a}, spec: {containers: [&one {name: c, image: i, resources: {requests: {cpu: "1"}, limits: {cpu: "2"}}}]}}
      settle: true
      quiet: true
    - under: spec
      quiet: true
      try-create:
        - containers.0.resources.limits: ~
        - initContainers: [{name: i, image: i}]
        - {containers.0.resources: ~, resources.limits.cpu: "1"}
        - {containers.0.resources: ~, resources.limits.cpu: "21"}
        - containers.0.resources.limits.hugepages-2Mi: 4Mi
        - containers.0.resources.limits.hugepages-2Mi: 6Mi
        - containers.0.resources.limits.ephemeral-storage: 2Gi
        - containers.0.resources.limits: {cpu: "2", a.example/gpu: "2"}
    - *used
    - post: pods
      quiet: true
      body:
        metadata: {name: b}
        spec:
          runtimeClassName: $ns
          initContainers:
            - {<<: *one, name: sidecar, restartPolicy: Always}
            - {name: i, image: i, resources: {limits: {cpu: "4", ephemeral-storage: 1Mi, a.example/gpu: "1"}}}
          containers: [*one, {<<: *one, name: d}]
    - *used
    - {edit: pods/a/resize, body: {spec.containers.0.resources.limits.cpu: "30"}}
    - {edit: pods/a/resize, body: {spec.containers.0.resources: {requests: {cpu: 500m}, limits: {cpu: "3"}}}, quiet: true}
    - *used
    - merge: pods/a/status
      body: {status: {containerStatuses: [{name: c, resources: {requests: {cpu: "2"}, limits: {cpu: "5"}}}]}}
      quiet: true
    - {edit: pods/a/resize, body: {spec.containers.0.resources: {requests: {cpu: "3"}, limits: {cpu: "4"}}}, quiet: true}
    - *used

- case: Pod scopes
  steps:
    - {post: pods, body: &pod {metadata: {name: old}, spec: {containers: [{name: c, image: i}]}}, quiet: true}
    - {post: resourcequotas, body: {metadata: {name: terminating}, spec: {scopes: [Terminating]}}, quiet: true}
    - {post: resourcequotas, body: {metadata: {name: both}, spec: {scopes: [NotTerminating, NotBestEffort]}}, quiet: true}
    - {post: resourcequotas, body: {metadata: {name: crossing}, spec: {scopes: [CrossNamespacePodAffinity]}}, quiet: true}
    - post: resourcequotas
      quiet: true
      body:
        metadata: {name: priority}
        spec:
          scopes: [BestEffort]
          scopeSelector:
            matchExpressions:
              - {scopeName: PriorityClass, operator: Exists}
              - {scopeName: PriorityClass, operator: NotIn, values: [system-node-critical]}
    - &none {merge: resourcequotas/terminating/status, body: {status: {hard: {pods: "0"}, used: {pods: "0"}}}, quiet: true}
    - {<<: *none, merge: resourcequotas/both/status}
    - {<<: *none, merge: resourcequotas/crossing/status}
    - {<<: *none, merge: resourcequotas/priority/status}
    - {base: pods, body: {<<: *pod, metadata: {name: a}}, settle: true, quiet: true}
    - under: spec
      quiet: true
      try-create:
        - activeDeadlineSeconds: 5
        - containers.0.resources.requests.cpu: "1"
        - priorityClassName: system-node-critical
        - priorityClassName: system-cluster-critical
        - affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: k}]
        - affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: k, namespaces: [a]}]
        - affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {topologyKey: k, namespaceSelector: {}}}]
    - {try-update: [{spec.activeDeadlineSeconds: 5}, {metadata.labels.a: b}], quiet: true}

- case: Services
  steps:
    - *quota
    - merge: resourcequotas/q/status
      body: {status: {hard: {services: "9", services.nodeports: "2", services.loadbalancers: "1"}, used: {services: "0", services.nodeports: "0", services.loadbalancers: "0"}}}
      quiet: true
    - {post: services, body: {metadata: {name: a}, spec: {ports: &ports [{name: a, port: 1}, {name: b, port: 2}]}}, settle: true, quiet: true}
    - {merge: services/a, body: {spec: {type: NodePort}}, quiet: true}
    - {post: services, body: {metadata: {name: b}, spec: {type: LoadBalancer, ports: *ports}}}
    - {post: services, body: {metadata: {name: b}, spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, ports: *ports}}, quiet: true}
    - {merge: services/a, body: {spec: {type: LoadBalancer}}}
    - {merge: services/a, body: {spec: {type: ClusterIP}}, quiet: true}
    - *used

- case: claims
  steps:
    - *quota
    - merge: resourcequotas/q/status
      quiet: true
      body:
        status:
          hard: {persistentvolumeclaims: "9", requests.storage: 3Gi, fast.storageclass.storage.k8s.io/persistentvolumeclaims: "1", slow.storageclass.storage.k8s.io/requests.storage: 1Gi}
          used: {persistentvolumeclaims: "0", requests.storage: "0", fast.storageclass.storage.k8s.io/persistentvolumeclaims: "0", slow.storageclass.storage.k8s.io/requests.storage: "0"}
    - post: resourcequotas
      body: {metadata: {name: gold}, spec: {scopeSelector: {matchExpressions: [{scopeName: VolumeAttributesClass, operator: In, values: [gold]}]}}}
      quiet: true
    - {merge: resourcequotas/gold/status, body: {status: {hard: {requests.storage: 1Gi}, used: {requests.storage: "0"}}}, quiet: true}
    - base: persistentvolumeclaims
      body: {metadata: {name: a}, spec: {storageClassName: fast, accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}
      settle: true
      quiet: true
    - quiet: true
      try-create:
        - spec.resources.requests.storage: 4Gi
        - spec.storageClassName: slow
        - {spec.storageClassName: ~, metadata.annotations: {volume.beta.kubernetes.io/storage-class: slow}}
        - spec.volumeAttributesClassName: gold
        - spec.volumeAttributesClassName: silver
    - *used
    - merge: persistentvolumeclaims/a/status
      body: {status: {allocatedResources: {storage: 5Gi}, currentVolumeAttributesClassName: gold}}
      quiet: true
    - *used
    - {get: resourcequotas/gold, pick: status.used}

- case: devices
  steps:
    - *quota
    - merge: resourcequotas/q/status
      quiet: true
      body:
        status:
          hard: {a.deviceclass.resource.k8s.io/devices: "40", b.deviceclass.resource.k8s.io/devices: "4"}
          used: {a.deviceclass.resource.k8s.io/devices: "0", b.deviceclass.resource.k8s.io/devices: "0"}
    - post: resourceclaims
      settle: true
      quiet: true
      body:
        metadata: {name: a}
        spec:
          devices:
            requests:
              - {name: all, exactly: {deviceClassName: a, allocationMode: All}}
              - name: any
                firstAvailable:
                  - {name: p, deviceClassName: a, allocationMode: ExactCount, count: 3}
                  - {name: q, deviceClassName: a, allocationMode: ExactCount, count: 2}
                  - {name: r, deviceClassName: b, allocationMode: ExactCount, count: 4}
    - post: resourceclaims
      body: {metadata: {name: b}, spec: {devices: {requests: [{name: one, exactly: {deviceClassName: b, allocationMode: ExactCount, count: 1}}]}}}
    - *used
