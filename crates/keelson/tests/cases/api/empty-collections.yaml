- case: where an empty list is not an absent one
  steps:
    - {base: pods, body: {metadata: {name: a}, spec: {containers: [{name: c, image: i}]}}}
    - under: spec
      try-create:
        - securityContext: {supplementalGroups: []}
        - {os: {name: windows}, securityContext: {supplementalGroups: []}}
        - resources: {claims: []}
        - overhead: {}
        - volumes:
            - name: v
              ephemeral:
                volumeClaimTemplate:
                  metadata: {labels: {}, finalizers: [], ownerReferences: []}
                  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
    - post: horizontalpodautoscalers.v2.autoscaling
      body: {metadata: {name: a}, spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}}
      quiet: true
    - {merge: horizontalpodautoscalers.v2.autoscaling/a, body: {spec: {behavior: {scaleUp: {policies: []}}}}}

- case: an ephemeral container may not have even empty resources
  steps:
    - {base: pods, body: {metadata: {name: a}, spec: {containers: [{name: c, image: i}]}}}
    - try-ephemeralcontainers:
        - spec.ephemeralContainers: [{name: e, image: i, resources: {}}]
        - spec.ephemeralContainers: [{name: e, image: i, resources: {limits: {}}}]
        - spec.ephemeralContainers: [{name: e, image: i, resizePolicy: [], ports: []}]
