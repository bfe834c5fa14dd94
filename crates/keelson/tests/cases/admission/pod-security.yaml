# Most cases only warn, because a warning's text is recorded and a refusal's is not.
- case: baseline
  steps:
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/warn: baseline}}}, quiet: true}
    - {base: pods, body: &pod {metadata: {name: a}, spec: &spec {containers: [{name: c, image: i}]}}, settle: true, quiet: true}
    - under: spec
      show: warning
      quiet: true
      try-create:
        - {hostNetwork: true, hostPID: true, hostIPC: true}
        - volumes: [{name: v, hostPath: {path: /}}, {name: w, hostPath: {path: /a}}, {name: x, nfs: {server: s, path: /}}]
        - containers.0.ports: [{containerPort: 1, hostPort: 9}, {containerPort: 2, hostPort: 10}, {containerPort: 3}]
        - {containers.0.securityContext.privileged: true, initContainers: [{name: i, image: i, securityContext: {privileged: true}}]}
        - containers.0.securityContext.capabilities.add: [CHOWN, SYS_TIME, NET_RAW, CAP_KILL]
        - {hostUsers: false, containers.0.securityContext.procMount: Unmasked}
        - {securityContext.seccompProfile.type: Unconfined, containers.0.securityContext.seccompProfile.type: Unconfined}
        - securityContext.seLinuxOptions: {type: container_engine_t, level: s0}
        - {securityContext.seLinuxOptions: {type: b, user: u}, containers.0.securityContext.seLinuxOptions: {type: a, role: r}}
        - securityContext.sysctls: [{name: vm.z, value: "1"}, {name: net.ipv4.tcp_rmem, value: "1"}, {name: kernel.a, value: "1"}]
        - {hostNetwork: true, securityContext.windowsOptions.hostProcess: true}
        - securityContext.appArmorProfile.type: Unconfined
        - containers.0.lifecycle.preStop.httpGet: {host: b.example, port: 1}
          initContainers: [{name: i, image: i, restartPolicy: Always, startupProbe: {tcpSocket: {host: a.example, port: 1}}}]
    - show: warning
      quiet: true
      try-create:
        - metadata.annotations: {container.apparmor.security.beta.kubernetes.io/c: unconfined}
        - metadata.annotations: {container.apparmor.security.beta.kubernetes.io/c: localhost/p}

- case: restricted
  steps:
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/warn: restricted}}}, quiet: true}
    - base: pods
      body:
        metadata: {name: a}
        spec:
          securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
          containers: [{name: c, image: i, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]
      settle: true
      quiet: true
    - under: spec
      show: warning
      quiet: true
      try-create:
        - securityContext: ~
        - {securityContext: ~, containers.0.securityContext.runAsNonRoot: true, containers.0.securityContext.seccompProfile.type: RuntimeDefault}
        - {securityContext.runAsNonRoot: false, containers.0.securityContext.runAsNonRoot: true}
        - {securityContext.runAsUser: 0, containers.0.securityContext.runAsUser: 0}
        - containers.0.securityContext.seccompProfile.type: Unconfined
        - containers.0.securityContext.capabilities.add: [NET_BIND_SERVICE]
        - containers.0.securityContext.capabilities: {add: [CHOWN, SYS_TIME], drop: [KILL]}
        - initContainers: [{name: i, image: i}, {name: h, image: i}]
        - volumes: [{name: v, hostPath: {path: /}}, {name: w, nfs: {server: s, path: /}}, {name: x}, {name: z, csi: {driver: d}}]
        - {os.name: windows, securityContext: ~, containers.0.securityContext: ~}
    - {try-ephemeralcontainers: [{spec.ephemeralContainers: [{name: e, image: i}]}], show: warning, quiet: true}

- case: versions
  steps:
    - post: podtemplates
      quiet: true
      body:
        metadata: {name: linux}
        template:
          metadata: {annotations: {seccomp.security.alpha.kubernetes.io/pod: unconfined}}
          spec:
            securityContext:
              runAsUser: 0
              seLinuxOptions: {type: container_engine_t}
              sysctls:
                - {name: net.ipv4.ip_local_reserved_ports, value: "1"}
                - {name: net.ipv4.tcp_fin_timeout, value: "1"}
                - {name: net.ipv4.tcp_wmem, value: "1"}
            containers:
              - {name: c, image: i, securityContext: {capabilities: {add: [NET_RAW]}}, livenessProbe: {tcpSocket: {host: a.example, port: 1}}}
    - {post: podtemplates, body: {metadata: {name: windows}, template: {spec: {<<: *spec, os: {name: windows}}}}, quiet: true}
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/warn: restricted}}}, quiet: true}
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/warn-version: v1.7}}}, quiet: true}
    - &linux {merge: podtemplates/linux, body: {}, settle: true, show: warning, quiet: true}
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/warn-version: v1.8}}}, quiet: true}
    - *linux
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/warn-version: v1.18}}}, quiet: true}
    - *linux
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/warn-version: v1.19}}}, quiet: true}
    - *linux
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/warn-version: v1.21}}}, quiet: true}
    - *linux
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/warn-version: v1.22}}}, quiet: true}
    - *linux
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/warn-version: v1.23}}}, quiet: true}
    - *linux
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/warn-version: v1.24}}}, quiet: true}
    - &windows {merge: podtemplates/windows, body: {}, settle: true, show: warning, quiet: true}
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/warn-version: v1.25}}}, quiet: true}
    - *windows
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/warn-version: v1.26}}}, quiet: true}
    - *linux
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/warn-version: v1.27}}}, quiet: true}
    - *linux
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/warn-version: v1.28}}}, quiet: true}
    - *linux
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/warn-version: v1.29}}}, quiet: true}
    - *linux
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/warn-version: v1.30}}}, quiet: true}
    - *linux
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/warn-version: v1.31}}}, quiet: true}
    - *linux
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/warn-version: v1.32}}}, quiet: true}
    - *linux
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/warn-version: v1.33}}}, quiet: true}
    - *linux
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/warn-version: v1.34}}}, quiet: true}
    - *linux
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/warn-version: v1.99}}}, quiet: true}
    - *linux

- case: enforcement
  steps:
    - {base: pods, body: {metadata: {name: old}, spec: &bad {<<: *spec, hostPID: true}}, quiet: true}
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/enforce: baseline}}}, show: warning, quiet: true}
    - {post: pods, body: {metadata: {name: a}, spec: *bad}, settle: true, says: 'violates PodSecurity "baseline:latest": host namespaces (hostPID=true)'}
    - {post: pods, body: *pod, quiet: true}
    - {try-update: [{metadata.labels.a: b}, {spec.activeDeadlineSeconds: 5}, {spec.containers.0.image: j}], quiet: true}
    - {try-status: [{status.phase: Running}], quiet: true}
    - {try-ephemeralcontainers: [{spec.ephemeralContainers: [{name: e, image: i}]}]}
    - {post: podtemplates, body: {metadata: {name: a}, template: {spec: *bad}}, show: warning, quiet: true}
    - post: deployments
      body: &workload {metadata: {name: a}, spec: {selector: {matchLabels: {a: b}}, template: &template {metadata: {labels: {a: b}}, spec: *bad}}}
      quiet: true
    - {merge: deployments/a/scale, body: {spec: {replicas: 2}}, quiet: true}
    - {post: replicasets, body: *workload, quiet: true}
    - {post: statefulsets, body: *workload, quiet: true}
    - {post: daemonsets, body: *workload, quiet: true}
    - {post: "replicationcontrollers?dryRun=All", body: {metadata: {name: a}, spec: {template: *template}}, quiet: true}
    - {post: "jobs?dryRun=All", body: {metadata: {name: a}, spec: &job {template: {spec: {<<: *bad, restartPolicy: Never}}}}, quiet: true}
    - {post: cronjobs, body: {metadata: {name: a}, spec: {schedule: "@daily", jobTemplate: {spec: *job}}}, quiet: true}
    - {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/warn: privileged}}}, quiet: true}
    - {merge: deployments/a, body: {}, settle: true, quiet: true}

- case: labels
  steps:
    - {base: namespaces, body: {metadata: {name: $ns-b}}, quiet: true}
    - under: metadata
      quiet: true
      try-create:
        - labels: {pod-security.kubernetes.io/enforce: strict, pod-security.kubernetes.io/audit: "", pod-security.kubernetes.io/warn: Baseline}
        - labels: {pod-security.kubernetes.io/enforce-version: "1.30", pod-security.kubernetes.io/audit-version: v1.05}
        - labels: {pod-security.kubernetes.io/warn-version: v2.0}
        - labels: {pod-security.kubernetes.io/warn-version: v1.0, pod-security.kubernetes.io/audit-version: latest}
        - labels: {pod-security.kubernetes.io/other: x}
    - {under: metadata, try-update: [{labels: {pod-security.kubernetes.io/enforce: strict}}]}

- case: existing Pods
  steps:
    - {post: pods, body: {metadata: {name: a}, spec: *bad}, quiet: true}
    - {post: pods, body: {metadata: {name: b}, spec: *bad}, quiet: true}
    - {post: pods, body: {metadata: {name: c}, spec: *bad}, quiet: true}
    - {post: pods, body: {metadata: {name: d}, spec: *spec}, quiet: true}
    - &enforce {merge: namespaces/$ns, body: {metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}}, settle: true, show: warning, quiet: true}
    - {<<: *enforce, body: {metadata: {labels: {pod-security.kubernetes.io/enforce: baseline}}}}
    - {<<: *enforce, body: {metadata: {labels: {pod-security.kubernetes.io/enforce-version: v1.30}}}}
