- flags:
    - --enable-admission-plugins=AlwaysAdmit,AlwaysPullImages,DenyServiceExternalIPs,ExtendedResourceToleration
    - --enable-admission-plugins=LimitPodHardAntiAffinityTopology,NamespaceAutoProvision,OwnerReferencesPermissionEnforcement

- case: AlwaysPullImages
  steps:
    - base: pods
      body: &pod {metadata: {name: a}, spec: {containers: [{name: c, image: "i:1"}]}}
      pick: spec.containers.0.imagePullPolicy
    - under: spec
      pick: [spec.containers.0.imagePullPolicy, spec.initContainers.0.imagePullPolicy]
      try-create:
        - containers.0.imagePullPolicy: Never
        - initContainers: [{name: i, image: "i:1"}]
    - under: spec.containers.0
      try-update: [{imagePullPolicy: Never}, {imagePullPolicy: Never, image: "i:2"}]
    - {try-ephemeralcontainers: [{spec.ephemeralContainers: [{name: e, image: "i:1"}]}]}

- case: ExtendedResourceToleration
  steps:
    - {base: pods, body: *pod, quiet: true}
    - under: spec
      pick: spec.tolerations
      try-create:
        - containers.0.resources.limits: {cpu: "1", b.example/gpu: "1", a.example/gpu: "1"}
        - initContainers: [{name: i, image: i, resources: {limits: {a.example/gpu: "1"}}}]
        - {containers.0.resources.limits: {a.example/gpu: "1"}, tolerations: [{key: a.example/gpu, operator: Exists, effect: NoSchedule}]}

- case: LimitPodHardAntiAffinityTopology
  steps:
    - {base: pods, body: *pod, quiet: true}
    - under: spec.affinity
      quiet: true
      try-create:
        - podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname}]
        - podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]
        - podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {topologyKey: zone}}]
        - podAffinity.requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]

- case: DenyServiceExternalIPs
  steps:
    - {base: services, body: {metadata: {name: a}, spec: {ports: [{port: 1}]}}, quiet: true}
    - {try-create: &address [{spec.externalIPs: [192.0.2.7]}]}
    - {try-update: *address}

- case: NamespaceAutoProvision
  steps:
    - {post: "/api/v1/namespaces/$ns-new/configmaps?dryRun=All", body: {metadata: {name: a}}}
    - {post: /api/v1/namespaces/$ns-new/configmaps, body: {metadata: {name: a}}, quiet: true}
    - {get: namespaces/$ns-new}
    - {post: /api/v1/namespaces/Not_valid/configmaps, body: {metadata: {name: a}}}

- case: OwnerReferencesPermissionEnforcement
  steps:
    - post: roles
      quiet: true
      body:
        metadata: {name: r}
        rules:
          - {apiGroups: [""], resources: [configmaps], verbs: [create, update]}
          - {apiGroups: [""], resources: [configmaps], resourceNames: [b], verbs: [delete]}
          - {apiGroups: [apps], resources: [deployments/finalizers], resourceNames: [mine], verbs: [update]}
    - {post: rolebindings, body: {metadata: {name: r}, roleRef: {kind: Role, name: r}, subjects: [{kind: User, name: ada}]}, quiet: true}
    - base: configmaps
      body: {metadata: {name: a, ownerReferences: [&owner {apiVersion: apps/v1, kind: Deployment, name: other, uid: u}]}}
      as: ada
      settle: true
      quiet: true
    - under: metadata.ownerReferences.0
      as: ada
      quiet: true
      try-create: &blocks
        - blockOwnerDeletion: true
        - {blockOwnerDeletion: true, name: mine}
        - {blockOwnerDeletion: true, name: mine, kind: Unknown}
    - {try-update: [{data.k: v}, {metadata.ownerReferences: ~}], as: ada, quiet: true}
    - {under: metadata.ownerReferences.0, try-update: *blocks, quiet: true}
    - {base: configmaps, body: {metadata: {name: b, ownerReferences: [{<<: *owner, blockOwnerDeletion: true}]}}, quiet: true}
    - under: metadata.ownerReferences
      as: ada
      quiet: true
      try-update: [{"1": {<<: *owner, uid: v}}, {"1": {<<: *owner, uid: v, blockOwnerDeletion: true}}]
