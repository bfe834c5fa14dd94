- case: what a Pod takes from its account
  steps:
    - post: serviceaccounts
      body: {metadata: {name: robot}, automountServiceAccountToken: false, imagePullSecrets: [{name: pull}]}
      quiet: true
    - {base: pods, body: &pod {metadata: {name: a}, spec: {containers: [{name: c, image: i}]}}, settle: true}
    - under: spec
      try-create:
        - serviceAccountName: absent
        - serviceAccountName: robot
        - serviceAccount: robot
        - {serviceAccountName: robot, automountServiceAccountToken: true, imagePullSecrets: [{name: own}]}
        - automountServiceAccountToken: false
        - initContainers: [{name: i, image: i}]
        - {volumes: [{name: v}], containers.0.volumeMounts: [{name: v, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}]}

- case: mirror Pods
  steps:
    - base: pods
      body: {metadata: {name: a, annotations: {kubernetes.io/config.mirror: m}}, spec: {nodeName: x, containers: [{name: c, image: i}]}}
      pick: [spec.serviceAccountName, spec.volumes]
    - under: spec
      try-create:
        - serviceAccountName: default
        - imagePullSecrets: [{name: s}]
        - volumes: [{name: v, secret: {secretName: s}}]
        - volumes: [{name: v, projected: {sources: [{serviceAccountToken: {path: t}}]}}]

- case: mountable secrets
  steps:
    - merge: serviceaccounts/default
      body:
        metadata: {annotations: {kubernetes.io/enforce-mountable-secrets: "true"}}
        secrets: [{name: listed}]
        imagePullSecrets: [{name: pull}]
      quiet: true
    - {base: pods, body: *pod, settle: true, quiet: true}
    - under: spec
      quiet: true
      try-create:
        - volumes: [{name: v, secret: {secretName: listed}}]
        - volumes: [{name: v, secret: {secretName: other}}]
        - imagePullSecrets: [{name: listed}]
        - containers.0.envFrom: [{secretRef: {name: other}}]
        - initContainers: [{name: i, image: i, env: [{name: E, valueFrom: {secretKeyRef: {name: other, key: k}}}]}]
    - under: spec
      quiet: true
      try-ephemeralcontainers:
        - ephemeralContainers: [{name: e, image: i, envFrom: [{secretRef: {name: listed}}]}]
        - ephemeralContainers: [{name: e, image: i, envFrom: [{secretRef: {name: other}}]}]
