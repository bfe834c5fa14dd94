- case: containers
  steps:
    - &base
      base: pods
      body: {metadata: {name: a}, spec: {automountServiceAccountToken: false, containers: [{name: a, image: "a:1"}]}}
    - under: spec.containers.0
      try-create:
        - {name: "", image: ""}
        - {name: A, image: " a"}
        - image: a
        - image: "a:latest@sha256:${64*0}"
        - image: "a@sha256:${64*0}"
        - image: "A:latest"
        - image: "host:5000/a"
        - {imagePullPolicy: Sometimes, terminationMessagePolicy: Mail}
        - {stdinOnce: true, tty: true}
        - restartPolicy: Always
        - restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [1]}}]
        - ports: [{}, {containerPort: 65536, hostPort: -1, protocol: tcp, name: "1"}]
        - ports: [{containerPort: 1, name: a}, {containerPort: 2, name: a}]
        - ports: [{containerPort: 1, hostPort: 1}, {containerPort: 2, hostPort: 1}]
        - ports: [{containerPort: 1, hostPort: 1, hostIP: 127.0.0.1}, {containerPort: 2, hostPort: 1}]
        - ports: [{containerPort: 1, hostPort: 1}, {containerPort: 1, hostPort: 1, protocol: UDP}]
        - ports: [{containerPort: 1, hostIP: nonsense}]
        - ports: [{containerPort: 1, hostPort: 1}, {containerPort: 1, hostPort: 2}]
        - resizePolicy: [{}, {resourceName: storage, restartPolicy: Never}]
        - resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}, {resourceName: cpu, restartPolicy: NotRequired}]
    - under: spec
      try-create:
        - containers: []
        - containers.1: {name: a, image: a}
        - initContainers: [{name: a, image: a}]
        - ephemeralContainers: [{name: e, image: e}]
        - initContainers: [{name: i, image: i, restartPolicy: Never}]
        - initContainers: [{name: i, image: i, restartPolicy: ""}]
        - initContainers: [&probed {name: i, image: i, livenessProbe: &exec {exec: {command: [a]}}, readinessProbe: *exec, startupProbe: *exec, lifecycle: {preStop: *exec}}]
        - initContainers: [{<<: *probed, restartPolicy: Always}]
        - initContainers: [{name: i, image: i, resizePolicy: &restart [{resourceName: cpu, restartPolicy: RestartContainer}]}]
        - initContainers: [{name: i, image: i, resizePolicy: *restart, restartPolicy: Always}]
        - {restartPolicy: Never, containers.0.resizePolicy: *restart}
        - {containers.0.ports: &port [{containerPort: 1, hostPort: 1, name: p}], initContainers: [{name: i, image: i, ports: *port}]}
        - {containers.0.ports: *port, initContainers: [{name: i, image: i, ports: *port, restartPolicy: Always}]}
        - {containers.0.ports: *port, containers.1: {name: b, image: b, ports: *port}}
        - {hostNetwork: true, containers.0.ports: [{containerPort: 1}], initContainers: [{name: i, image: i, ports: [{containerPort: 2}]}]}
        - {hostNetwork: true, containers.0.ports: [{containerPort: 1, hostPort: 2}]}
        - {hostNetwork: true, initContainers: [{name: i, image: i, ports: [{containerPort: 1, hostPort: 2}]}]}

- case: environment
  steps:
    - {<<: *base, quiet: true}
    - under: spec.containers.0
      try-create:
        - env: [{}, {name: a=b}, {name: "1 odd.name"}, {name: "é"}]
        - env: [{name: A, value: a}, {name: A, value: b}]
        - env: [{name: A, value: a}, {name: A, value: "$(A):b"}]
        - env: [{name: A, value: a}, {name: B, value: "$(A)"}, {name: A, value: b}]
        - env: [{name: A, valueFrom: {}}]
        - env: [{name: A, value: a, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
        - env: [{name: A, valueFrom: {fieldRef: {fieldPath: spec.host}}}]
        - env: [{name: A, valueFrom: {fieldRef: {fieldPath: spec.restartPolicy}}}]
        - env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.labels}}}]
        - env: [{name: A, valueFrom: {fieldRef: {fieldPath: "metadata.labels['A.io/b']"}}}]
        - env: [{name: A, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['A.io/b']"}}}]
        - env: [{name: A, valueFrom: {fieldRef: {fieldPath: "metadata.name['a']"}}}]
        - env: [{name: A, valueFrom: {fieldRef: {apiVersion: v2, fieldPath: metadata.name}}}]
        - env: [{name: A, valueFrom: {resourceFieldRef: {resource: limits.gpu}}}]
        - env: [{name: A, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1Ki}}}]
        - env: [{name: A, valueFrom: {resourceFieldRef: {resource: requests.hugepages-2Mi, divisor: 1m}}}]
        - env: [{name: A, valueFrom: {resourceFieldRef: {resource: limits.ephemeral-storage, divisor: "1000"}}}]
        - env: [{name: A, valueFrom: {secretKeyRef: {key: ..}, configMapKeyRef: {name: A}}}]
        - env: [{name: A, valueFrom: {fileKeyRef: {volumeName: v, path: p, key: k}}}]
        - envFrom: [{}, {prefix: "=", secretRef: {}}, {configMapRef: {name: A}, secretRef: {name: a-}}]

- case: probes and hooks
  steps:
    - {<<: *base, quiet: true}
    - under: spec.containers.0
      try-create:
        - livenessProbe: {}
        - livenessProbe: {httpGet: {port: 80}}
        - livenessProbe: {grpc: {port: 80}}
        - livenessProbe: {exec: {}, tcpSocket: {port: 0}, grpc: {port: 0}}
        - livenessProbe: {httpGet: {port: "80", scheme: FTP, httpHeaders: [{name: "a b", value: c}]}}
        - livenessProbe: {<<: *exec, successThreshold: 2, terminationGracePeriodSeconds: 0}
        - startupProbe: {<<: *exec, successThreshold: 2, periodSeconds: -1, timeoutSeconds: -1, failureThreshold: -1, initialDelaySeconds: -1}
        - readinessProbe: {<<: *exec, successThreshold: 2, terminationGracePeriodSeconds: 5}
        - lifecycle: {postStart: {}, preStop: {tcpSocket: {port: http}}}
        - lifecycle: {preStop: {sleep: {seconds: 0}}}
        - lifecycle: {preStop: {sleep: {seconds: 31}}, postStart: {sleep: {seconds: -1}}}
        - lifecycle: {stopSignal: SIGHUP}

- case: resources
  steps:
    - {<<: *base, quiet: true}
    - under: spec.containers.0.resources
      try-create:
        - limits: {cpu: 1, memory: 1Gi}
        - limits: {cpu: 0, memory: 0}
        - requests: {cpu: "0.0001", memory: 100m}
        - {requests: {cpu: 2}, limits: {cpu: 1}}
        - limits: {cpu: -1, gpu: 1, storage: 1, kubernetes.io/odd: 1m}
        - requests: {a.io/gpu: 1}
        - {requests: {a.io/gpu: 1}, limits: {a.io/gpu: 2}}
        - limits: {a.io/gpu: 500m, requests.a.io/gpu: 1}
        - limits: {hugepages-2Mi: 2Mi}
        - limits: {hugepages-2Mi: 3Mi, hugepages-big: 1Mi, cpu: 1}
        - claims: [{name: absent}, {}]
    - under: spec
      try-create:
        - resources: {limits: {cpu: 1, memory: 1Gi}}
        - resources: {limits: {ephemeral-storage: 1Gi}, claims: [{name: a}]}
        - resources: {}
        - {resources: {limits: {cpu: 2}}, containers.0.resources.requests: {cpu: 1, memory: 1Mi}}
        - {resources: {requests: {cpu: 1}}, containers.0.resources.requests: {cpu: 2}}
        - {resources: {limits: {cpu: 1}}, containers.0.resources: {requests: {cpu: 1}, limits: {cpu: 2}}}
        - {resources: {limits: {cpu: 1}}, containers.0.resources.limits: {cpu: 1, hugepages-2Mi: 2Mi}}
        - {resources: {limits: {cpu: 1, hugepages-2Mi: 2Mi}}, containers.0.resources.limits: {cpu: 1, hugepages-2Mi: 4Mi}}
        - {resources: {limits: {cpu: 1}}, os: {name: windows}}
        - resourceClaims: [{}, {name: a}, {name: a, resourceClaimName: A, resourceClaimTemplateName: A}]
        - resourceClaims: [{name: c, resourceClaimName: c}]
          containers.0.resources.claims: [{name: c, request: r}, {name: c, request: r}, {name: c}, {name: c, request: R}]

- case: security
  steps:
    - {<<: *base, quiet: true}
    - under: spec.containers.0.securityContext
      try-create:
        - {runAsUser: -1, runAsGroup: 2147483648}
        - {privileged: true, allowPrivilegeEscalation: false}
        - {capabilities.add: [CAP_SYS_ADMIN], allowPrivilegeEscalation: false}
        - procMount: Unmasked
        - procMount: Bare
        - seccompProfile: {}
        - seccompProfile: {type: Localhost}
        - seccompProfile: {type: Localhost, localhostProfile: /../a}
        - seccompProfile: {type: RuntimeDefault, localhostProfile: a}
        - appArmorProfile: {}
        - appArmorProfile: {type: Localhost, localhostProfile: " a"}
        - appArmorProfile: {type: Localhost, localhostProfile: "${4096*a}"}
        - appArmorProfile: {type: Unconfined, localhostProfile: a}
        - windowsOptions: {gmsaCredentialSpecName: A, gmsaCredentialSpec: "", runAsUserName: ""}
        - windowsOptions: {runAsUserName: 'a\b\c'}
        - windowsOptions: {runAsUserName: '.a\. .'}
        - windowsOptions: {runAsUserName: 'a@b'}
        - windowsOptions: {hostProcess: true}
    - under: spec
      try-create:
        - {hostPID: true, shareProcessNamespace: true}
        - {hostUsers: false, hostPID: true, hostIPC: true, hostNetwork: true}
        - {hostUsers: false, containers.0.securityContext.procMount: Unmasked}
        - hostUsers: false
          volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]
          containers.0.volumeDevices: [{name: v, devicePath: /d}]
        - securityContext: {fsGroup: -1, supplementalGroups: [-1], fsGroupChangePolicy: Never, supplementalGroupsPolicy: Loose}
        - securityContext: {seLinuxChangePolicy: MountOption}
        - securityContext: {seLinuxChangePolicy: Recursive}
        - securityContext.sysctls: [{}, {name: A}, {name: net/ipv4/a.b}, {name: net/ipv4/a.b}]
        - {hostNetwork: true, hostIPC: true, securityContext.sysctls: [{name: net.a}, {name: kernel/shmmax}, {name: fs.mqueue.a}, {name: vm.a}]}
        - os: {}
        - os: {name: plan9}
        - {os: {name: linux}, securityContext.windowsOptions: {}, containers.0.securityContext.windowsOptions: {}}
        - {os: {name: windows}, hostPID: true, hostIPC: true, hostUsers: true, shareProcessNamespace: false}
        - os: {name: windows}
          securityContext: {<<: &linux {runAsUser: 1, runAsGroup: 1, seLinuxOptions: {}, seccompProfile: {type: Unconfined}, appArmorProfile: {type: Unconfined}}, fsGroup: 1, sysctls: [{name: a}]}
          containers.0.securityContext: {<<: *linux, capabilities: {}, privileged: false, procMount: Default, readOnlyRootFilesystem: true}
        - {hostNetwork: true, securityContext.windowsOptions.hostProcess: true, containers.0.securityContext.windowsOptions.hostProcess: false}
        - {hostNetwork: true, initContainers: [{name: i, image: i}], containers.0.securityContext.windowsOptions.hostProcess: true}
    - try-create:
        - metadata.annotations: {container.apparmor.security.beta.kubernetes.io/a: localhost/p}
        - metadata.annotations: {container.apparmor.security.beta.kubernetes.io/b: odd}
        - metadata.annotations: {container.apparmor.security.beta.kubernetes.io/a: unconfined}
          spec.securityContext.appArmorProfile.type: RuntimeDefault
        - metadata.annotations: {container.apparmor.security.beta.kubernetes.io/a: unconfined}
          spec.containers.0.securityContext.appArmorProfile.type: RuntimeDefault
        - metadata.annotations: {seccomp.security.alpha.kubernetes.io/pod: docker/default}
        - metadata.annotations: {container.seccomp.security.alpha.kubernetes.io/a: localhost/../p}
        - metadata.annotations: {seccomp.security.alpha.kubernetes.io/pod: unconfined}
          spec.securityContext.seccompProfile.type: RuntimeDefault
