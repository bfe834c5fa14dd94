- case: little of a spec can change
  steps:
    - &base
      base: pods
      body:
        metadata: {name: a}
        spec:
          automountServiceAccountToken: false
          activeDeadlineSeconds: 100
          tolerations: [{operator: Exists, effect: NoExecute, tolerationSeconds: 5}]
          initContainers: [{name: i, image: i}]
          containers: [{name: a, image: a}]
          volumes: [{name: v}]
      quiet: true
    - under: spec
      try-update:
        - {containers.0.image: b, initContainers.0.image: b}
        - {containers.0.image: "", initContainers.0.image: " b"}
        - containers.0.args: [a]
        - containers.0.resources.limits.cpu: 1
        - containers.1: {name: b, image: b}
        - initContainers: ~
        - activeDeadlineSeconds: 50
        - activeDeadlineSeconds: 200
        - activeDeadlineSeconds: ~
        - activeDeadlineSeconds: -1
        - tolerations.1: {key: a}
        - tolerations.0.tolerationSeconds: 9
        - tolerations: ~
        - nodeName: a
        - nodeSelector: {a: b}
        - schedulingGates: [{name: a}]
        - terminationGracePeriodSeconds: 1
        - ephemeralContainers: [{name: e, image: e}]
    - try-update:
        - status.phase: Running
        - metadata.annotations: {kubernetes.io/config.mirror: a}
        - metadata.annotations: {container.apparmor.security.beta.kubernetes.io/a: unconfined}
    - under: spec
      try-ephemeralcontainers:
        - {ephemeralContainers: [&debug {name: e, image: e, targetContainerName: i}], containers.0.image: b}
        - ephemeralContainers: [{name: a, targetContainerName: e}, *debug, *debug]
        - ephemeralContainers: [{<<: *debug, ports: [{containerPort: 1}], resources: {limits: {cpu: 1}}}]
        - ephemeralContainers: [{<<: *debug, lifecycle: {}, restartPolicy: Always, livenessProbe: {exec: {command: [a]}}}]
        - ephemeralContainers: [{<<: *debug, resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}]}]
        - ephemeralContainers: [{<<: *debug, volumeMounts: [{name: v, mountPath: /a, subPath: a}, {name: v, mountPath: /b, subPathExpr: a}]}]
    - {edit: pods/a/ephemeralcontainers, body: {spec.ephemeralContainers: [*debug]}, quiet: true}
    - under: spec
      try-ephemeralcontainers:
        - ephemeralContainers: ~
        - ephemeralContainers.0.image: f
        - ephemeralContainers.1: {name: f, image: f}

- case: a gated Pod's placement can narrow
  steps:
    - base: pods
      body:
        metadata: {name: a}
        spec:
          automountServiceAccountToken: false
          containers: [{name: a, image: a}]
          schedulingGates: [{name: one}, {name: two}]
          nodeSelector: {a: b}
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [&term {matchExpressions: [{key: a, operator: Exists}]}]}
      pick: status
    - under: spec
      try-update:
        - schedulingGates.0: ~
        - schedulingGates.2: {name: three}
        - nodeSelector.c: d
        - nodeSelector.a: c
        - affinity: ~
        - affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: *term}]
        - affinity.podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: a}]}
    - under: spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms
      try-update:
        - 0.matchExpressions.1: {key: b, operator: Exists}
        - 0.matchExpressions.0.key: b
        - "1": *term
    - {get: pods/a, accept: table}

- case: resizing
  steps:
    - base: pods
      body:
        metadata: {name: a}
        spec:
          automountServiceAccountToken: false
          containers: [{name: a, image: a, resources: &sized {requests: {cpu: 1, memory: 1Gi}, limits: {cpu: 2, memory: 2Gi}}}]
          initContainers: [{name: i, image: i, resources: *sized}, {name: s, image: s, resources: *sized, restartPolicy: Always}]
      quiet: true
    - under: spec
      try-resize:
        - {containers.0.resources.requests.cpu: 2, containers.0.image: b}
        - containers.0.resources.limits.memory: 1Gi
        - containers.0.resources.limits.cpu: ~
        - containers.0.resources.requests: {cpu: 1}
        - containers.0.resources: ~
        - containers.0.resources.requests.ephemeral-storage: 1Gi
        - containers.0.resizePolicy: [{resourceName: memory, restartPolicy: RestartContainer}]
        - containers.0.name: b
        - containers.1: {name: b, image: b}
        - initContainers.0.resources.requests.cpu: 2
        - initContainers.1.resources.requests.cpu: 2
        - {containers.0.resources.requests: &all {cpu: 2, memory: 2Gi}, initContainers.0.resources.requests: *all, initContainers.1.resources.requests: *all}
        - resources.limits.cpu: 9
    - {edit: pods/a/status, body: {status.containerStatuses: [{name: a, state: {running: {}}}]}, quiet: true}
    - {try-resize: {spec.containers.0.resources.requests.cpu: 2}}

- case: status
  steps:
    - base: pods
      body:
        metadata: {name: a}
        spec:
          automountServiceAccountToken: false
          restartPolicy: Never
          initContainers: [{name: i, image: i}, {name: s, image: s, restartPolicy: Always}]
          containers: [{name: a, image: a}]
          resourceClaims: [{name: c, resourceClaimTemplateName: c}]
      quiet: true
    - try-status:
        - {spec.containers.0.image: b, metadata.labels: {a: b}, metadata.finalizers: [a.io/b]}
        - metadata.ownerReferences: [{apiVersion: v1, kind: Node, name: a, uid: a}]
    - under: status
      try-status:
        - phase: Odd
        - qosClass: Guaranteed
        - qosClass: ~
        - podIP: 127.0.0.1
        - podIPs: [{ip: "::1"}, {ip: 127.0.0.1}]
        - {podIP: 127.0.0.1, podIPs: [{ip: 127.0.0.2}]}
        - podIPs: [{ip: 127.0.0.1}, {ip: 127.0.0.2}]
        - podIPs: [{ip: a}]
        - podIP: 127.0.0.01
        - hostIP: 127.0.0.1
        - {hostIP: 127.0.0.1, hostIPs: [{ip: 127.0.0.2}]}
        - {hostIP: 127.0.0.1, hostIPs: [{ip: 127.0.0.1}, {ip: 127.0.0.1}, {ip: "::1"}]}
        - nominatedNodeName: A
        - observedGeneration: -1
        - conditions: [{type: a b, observedGeneration: -1}, {type: Ready, status: Odd}]
        - resize: InProgress
        - resourceClaimStatuses: [{name: absent}, {name: c, resourceClaimName: A}, {name: c}]
        - extendedResourceClaimStatus: {resourceClaimName: A}
        - containerStatuses: [{name: a, user: {linux: {uid: -1, gid: -1, supplementalGroups: [-1]}}}]
        - containerStatuses: [{name: a, stopSignal: SIGHUP, allocatedResourcesStatus: [{name: a}], allocatedResources: {cpu: "0.0001"}}]
    - edit: pods/a/status
      body:
        status.containerStatuses: [{name: a, state: &ended {terminated: {exitCode: 1}}}]
        status.initContainerStatuses: [{name: i, state: *ended}, {name: s, state: *ended}]
      quiet: true
    - under: status
      try-status:
        - containerStatuses.0.state: {running: {}}
        - initContainerStatuses.0.state: {waiting: {}}
        - initContainerStatuses.1.state: {running: {}}

- case: table and selectors
  steps:
    - post: pods
      body:
        metadata: {name: a}
        spec:
          nodeName: $ns
          readinessGates: [{conditionType: gate}]
          initContainers: [{name: i, image: i}, {name: s, image: s, restartPolicy: Always}]
          containers: [{name: a, image: a}, {name: b, image: b}]
      quiet: true
    - &row {get: pods/a, accept: table}
    - &status {edit: pods/a/status, accept: table, pick: rows, body: {status.initContainerStatuses: [{name: i, state: {running: {}}}]}}
    - {<<: *status, body: {status.initContainerStatuses.0: {name: i, restartCount: 2, state: {waiting: {reason: CrashLoopBackOff}}}}}
    - {<<: *status, body: {status.initContainerStatuses.0.state: {terminated: {exitCode: 1, signal: 9}}}}
    - {<<: *status, body: {status.initContainerStatuses.0.state: {terminated: {exitCode: 1}}}}
    - <<: *status
      body:
        status.phase: Running
        status.podIP: 127.0.0.1
        status.conditions: [{type: Initialized, status: "True"}, {type: gate, status: "True"}]
        status.initContainerStatuses:
          - {name: i, restartCount: 2, state: {terminated: {exitCode: 0}}}
          - {name: s, restartCount: 1, started: true, ready: true, state: {running: {}}}
        status.containerStatuses:
          - {name: a, ready: true, state: {running: {}}, restartCount: 3, lastState: {terminated: {finishedAt: "2001-01-01T00:00:00Z"}}}
          - {name: b, state: {terminated: {reason: Completed}}}
    - {<<: *status, body: {status.conditions.2: {type: Ready, status: "True"}}}
    - {<<: *status, body: {status.containerStatuses.0.state: {terminated: {exitCode: 2, reason: Error}}}}
    - {<<: *status, body: {status.containerStatuses.1.state: {terminated: {exitCode: 3}}, status.containerStatuses.0.state: {terminated: {reason: Completed}}}}
    - {<<: *status, body: {status.containerStatuses: ~, status.reason: Evicted}}
    - {get: "pods?fieldSelector=spec.nodeName=$ns,spec.restartPolicy=Always,spec.schedulerName=default-scheduler", pick: &names items.*.metadata.name}
    - {get: "pods?fieldSelector=spec.serviceAccountName=default,spec.hostNetwork=false,status.nominatedNodeName=", pick: *names}
    - {get: "pods?fieldSelector=status.phase=Running,status.podIP=127.0.0.1,spec.host=$ns", pick: *names}
    - {get: "pods?fieldSelector=status.podIPs=127.0.0.1", pick: *names}
    - {delete: pods/a, quiet: true}
    - {<<: *row, pick: rows}
