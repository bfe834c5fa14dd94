- case: rules
  steps:
    - {base: podtemplates, body: {metadata: {name: a}, template: {spec: {containers: [{name: a, image: a}]}}}}
    - under: template
      try-create:
        - metadata: {name: A, labels: {a b: c}, annotations: {a b: c}}
        - spec.containers.0.image: ""
        - spec.containers.0.image: " a"
        - spec.containers.0.resources.limits.cpu: 1
        - spec.ephemeralContainers: [{name: e, image: e}]
        - spec.terminationGracePeriodSeconds: -1
        - {spec.hostNetwork: true, spec.containers.0.ports: [{containerPort: 1}]}
        - {spec.hostNetwork: true, spec.containers.0.ports: [{containerPort: 1, hostPort: 2}]}
        - {spec.serviceAccountName: A, spec.priorityClassName: A, spec.runtimeClassName: A, spec.preemptionPolicy: Odd}
        - spec.overhead: {cpu: -1, gpu: 1}
        - spec.volumes: [{name: v, projected: {sources: [{serviceAccountToken: {path: a}}]}}]
        - metadata.annotations: {container.apparmor.security.beta.kubernetes.io/a: unconfined}
    - try-update: [{template.spec.containers.0.name: b}, {template.spec.containers: ~}]
    - {get: podtemplates/a, accept: table}
