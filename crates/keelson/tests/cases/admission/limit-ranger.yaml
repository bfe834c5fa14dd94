- case: containers
  steps:
    - post: limitranges
      quiet: true
      body:
        metadata: {name: l}
        spec:
          limits:
            - type: Container
              min: {cpu: 100m}
              max: {cpu: "2"}
              default: {cpu: 900m, memory: 1Gi}
              defaultRequest: {cpu: 300m}
              maxLimitRequestRatio: {cpu: "3"}
    - base: pods
      body: {metadata: {name: a}, spec: {containers: [{name: c, image: i}]}}
      pick: [metadata.annotations, spec.containers.0.resources]
      settle: true
    - under: spec.containers.0.resources
      try-create:
        - requests: {cpu: 400m}
        - requests: {cpu: 299m}
        - requests: {cpu: "1"}
        - limits: {cpu: 100m}
        - limits: {cpu: 99m}
        - limits: {cpu: "2", memory: 1Mi}
        - limits: {cpu: 2001m}
    - under: spec
      pick: [metadata.annotations, spec.initContainers.0.resources]
      try-create:
        - initContainers: [{name: i, image: i}]
        - initContainers: [{name: i, image: i, resources: {limits: {cpu: "3"}}}]
    - under: spec.containers.0.resources
      try-resize: [{limits.cpu: 600m}, {limits.cpu: "1"}]
    - {merge: limitranges/l, body: {spec: {limits: [{type: Container, max: {cpu: 1m}}]}}, quiet: true}
    - {try-update: [{metadata.labels.a: b}], settle: true}

- case: whole Pods
  steps:
    - post: limitranges
      body: {metadata: {name: l}, spec: {limits: [{type: Pod, min: {cpu: "2"}, max: {cpu: "4"}, maxLimitRequestRatio: {cpu: 1500m}}]}}
      quiet: true
    - base: pods
      body: {metadata: {name: a}, spec: {containers: [&one {name: a, image: i, resources: {limits: {cpu: "1"}}}, {<<: *one, name: b}]}}
      settle: true
      quiet: true
    - under: spec
      quiet: true
      try-create:
        - containers.1: ~
        - containers: [{name: a, image: i}]
        - containers: [{name: a, image: i, resources: {requests: {cpu: "2"}}}]
        - containers.0.resources: {requests: {cpu: "1"}, limits: {cpu: "2"}}
        - containers.0.resources: {requests: {cpu: "1"}, limits: {cpu: 2001m}}
        - initContainers: [&three {name: i, image: i, resources: {limits: {cpu: "3"}}}]
        - initContainers: [{<<: *three, restartPolicy: Always}]
        - initContainers: [{<<: *one, name: s, restartPolicy: Always}, *three]
        - initContainers: [{<<: *one, name: s, restartPolicy: Always}, {<<: *one, name: t, restartPolicy: Always}, *three]
        - resources: {requests: {cpu: "4"}, limits: {cpu: "4"}}
        - resources: {requests: {cpu: "5"}, limits: {cpu: "5"}}

- case: claims
  steps:
    - post: limitranges
      body: {metadata: {name: l}, spec: {limits: [{type: PersistentVolumeClaim, min: {storage: 1Gi}, max: {storage: 2Gi}}]}}
      quiet: true
    - base: persistentvolumeclaims
      body: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
      settle: true
      quiet: true
    - {under: spec.resources.requests, try-create: [{storage: 1G}, {storage: 2Gi}, {storage: 3G}], quiet: true}
    - {merge: limitranges/l, body: {spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 1Mi}}]}}, quiet: true}
    - {try-update: &label [{metadata.labels.a: b}], settle: true}
    - {delete: persistentvolumeclaims/a, quiet: true}
    - {try-update: *label}
