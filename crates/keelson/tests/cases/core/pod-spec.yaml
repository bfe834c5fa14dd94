- case: names and the network
  steps:
    - &base
      base: pods
      body: {metadata: {name: a}, spec: {automountServiceAccountToken: false, containers: [{name: a, image: a}]}}
      quiet: true
    - under: spec
      try-create:
        - {restartPolicy: Twice, dnsPolicy: Hosts, nodeName: A, hostname: a.b, subdomain: a.b}
        - activeDeadlineSeconds: 0
        - activeDeadlineSeconds: 2147483648
        - terminationGracePeriodSeconds: -5
        - serviceAccount: default
        - {serviceAccount: other, serviceAccountName: default}
        - hostnameOverride: a.b
        - dnsPolicy: None
        - {dnsPolicy: None, dnsConfig: {}}
        - dnsConfig: {nameservers: [a, 127.0.0.1, 127.0.0.2, 127.0.0.3], options: [{}]}
        - dnsConfig: {nameservers: [127.0.0.001]}
        - dnsConfig: {searches: [., a., _sip._tcp.a, a_b.c]}
        - dnsConfig: {searches: [A, .., a_]}
        - hostAliases: [{ip: a, hostnames: [A]}, {}]
        - hostAliases: [{ip: "::ffff:127.0.0.1"}, {ip: 127.0.0.1}, {ip: 127.0.0.1}]
        - imagePullSecrets: [{}, {name: a}, {name: a}]
        - readinessGates: [{conditionType: a b}]
    - try-create:
        - metadata.name: a.b
        - metadata.annotations: {kubernetes.io/config.mirror: a}
        - metadata.annotations: {controller.kubernetes.io/pod-deletion-cost: "+1"}
        - metadata.annotations: {controller.kubernetes.io/pod-deletion-cost: "2147483648"}
        - metadata.annotations: {scheduler.alpha.kubernetes.io/tolerations: "{"}
        - metadata.annotations: {scheduler.alpha.kubernetes.io/tolerations: '[{"operator": "Odd"}]'}
        - metadata.annotations: {scheduler.alpha.kubernetes.io/critical-pod: "", security.alpha.kubernetes.io/sysctls: a}
        - status: {phase: Running, podIP: 127.0.0.1}

- case: scheduling
  steps:
    - *base
    - under: spec
      try-create:
        - nodeSelector: {a b: c d}
        - nodeSelector: {beta.kubernetes.io/os: linux}
        - schedulingGates: [{name: a}]
        - schedulingGates: [{name: a}, {name: a}, {name: a b}]
        - {schedulingGates: [{name: a}], nodeName: a}
        - tolerations: [{}, {key: a, operator: Exists, value: b}, {key: a b, operator: Lt, effect: Odd}]
        - tolerations: [{key: a, value: b c, tolerationSeconds: 1}]
        - topologySpreadConstraints: [{}]
        - topologySpreadConstraints: [&spread {maxSkew: 1, topologyKey: a, whenUnsatisfiable: ScheduleAnyway}, *spread]
        - topologySpreadConstraints: [{<<: *spread, topologyKey: a b}]
        - topologySpreadConstraints: [{<<: *spread, minDomains: 0, nodeAffinityPolicy: Odd, nodeTaintsPolicy: Odd}]
        - topologySpreadConstraints: [{<<: *spread, matchLabelKeys: [a]}]
        - topologySpreadConstraints: [{<<: *spread, matchLabelKeys: [a, b c], labelSelector: {matchLabels: {a: b}}}]
    - try-create:
        - metadata.labels: {a: b, c: d}
          spec.topologySpreadConstraints: [{<<: *spread, matchLabelKeys: [a, absent], labelSelector: {}}]
        - metadata.labels: {a: b}
          spec.topologySpreadConstraints: [{<<: *spread, matchLabelKeys: [a], labelSelector: {matchLabels: {a: b}}}]
        - metadata.labels: {a: b, c: d}
          spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: a, labelSelector: {}, matchLabelKeys: [a], mismatchLabelKeys: [c]}
    - under: spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution
      try-create:
        - nodeSelectorTerms: []
        - nodeSelectorTerms: [{}]
        - nodeSelectorTerms.0.matchExpressions: [{key: a, operator: In}, {key: a, operator: Exists, values: [a]}, {key: a b, operator: Gt}, {key: a}]
        - nodeSelectorTerms.0.matchExpressions: [{key: a, operator: Lt, values: [a]}]
        - nodeSelectorTerms.0.matchExpressions: [{key: a, operator: In, values: [a b]}]
        - nodeSelectorTerms.0.matchFields: [{key: spec.a, operator: Exists}, {key: metadata.name, operator: In, values: [A, b]}]
    - under: spec.affinity
      try-create:
        - nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution: [{weight: 101}]
        - nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 1, preference: {matchExpressions: [{key: a, operator: In, values: [a b]}]}}
        - podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution: [{weight: 0}]
    - under: spec.affinity.podAntiAffinity
      try-create:
        - requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: a}]
        - requiredDuringSchedulingIgnoredDuringExecution: [{namespaces: [A], namespaceSelector: {matchExpressions: [{key: a, operator: Gt}]}}]
        - requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: a, mismatchLabelKeys: [a]}]
        - requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: a, labelSelector: {}, matchLabelKeys: [a], mismatchLabelKeys: [a]}]
