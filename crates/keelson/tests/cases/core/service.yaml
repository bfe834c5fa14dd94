- case: creation
  steps:
    - &base {base: services, body: {metadata: {name: a}, spec: {ports: [{port: 80}]}}}
    - try-create:
        - metadata.name: 1a
        - metadata.annotations: {service.kubernetes.io/topology-mode: Auto, service.kubernetes.io/topology-aware-hints: Disabled}
        - metadata.annotations: {service.beta.kubernetes.io/load-balancer-source-ranges: 127.0.0.0/8}
        - {metadata.annotations: {service.beta.kubernetes.io/load-balancer-source-ranges: "a, 127.0.0.0/8"}, spec.type: LoadBalancer}
    - under: spec
      try-create:
        - ports: ~
        - {ports: ~, clusterIP: None}
        - {clusterIP: None, selector: {a: b}, externalIPs: [192.0.2.1], loadBalancerIP: 192.0.2.1, sessionAffinity: ClientIP}
        - {clusterIP: None, type: NodePort}
        - {clusterIP: None, type: LoadBalancer}
        - ports: [{port: 0, protocol: Odd, targetPort: A, appProtocol: a b}]
        - ports: [{port: 80}, {port: 80}]
        - ports: [{port: 80, name: a}, {port: 81, name: a, targetPort: ""}]
        - ports.0.nodePort: 30001
        - {type: Odd, sessionAffinity: Odd, selector: {a b: c}}
        - {sessionAffinity: ClientIP, sessionAffinityConfig.clientIP.timeoutSeconds: 86401}
        - sessionAffinityConfig.clientIP.timeoutSeconds: 5
        - externalIPs: [a, 0.0.0.0, 127.0.0.1, 169.254.0.1, 224.0.0.1, "fe80::1"]
        - externalIPs: [192.0.2.01]
        - externalTrafficPolicy: Local
        - internalTrafficPolicy: Odd
        - trafficDistribution: PreferSameNode
        - trafficDistribution: Odd
        - {healthCheckNodePort: 30001, allocateLoadBalancerNodePorts: true, loadBalancerClass: a, loadBalancerSourceRanges: [127.0.0.0/8]}
        - externalName: a
        - ipFamilies: [IPv6]
        - ipFamilies: [IPv4, IPv4]
        - ipFamilyPolicy: PreferDualStack
        - ipFamilyPolicy: RequireDualStack
        - ipFamilyPolicy: Odd
        - clusterIP: a
        - clusterIPs: [None]
        - {clusterIP: None, clusterIPs: [None, 10.96.0.9]}
        - type: ExternalName
        - {type: ExternalName, externalName: a.b., ports: ~}
        - {type: ExternalName, externalName: A, clusterIP: None, ipFamilies: [IPv4], ipFamilyPolicy: SingleStack}
        - {type: ExternalName, externalName: a, externalIPs: [192.0.2.1], internalTrafficPolicy: Local}
        - {type: LoadBalancer, allocateLoadBalancerNodePorts: false, loadBalancerSourceRanges: [" 127.0.0.1/8 "]}
        - {type: LoadBalancer, loadBalancerSourceRanges: [a], loadBalancerClass: a b, externalTrafficPolicy: Odd}
    - try-update:
        - spec.clusterIP: None
        - {spec.clusterIP: ~, spec.clusterIPs: ~, spec.ipFamilies: ~, spec.ipFamilyPolicy: ~}
        - spec.ipFamilies: [IPv6]
        - {spec.type: ExternalName, spec.externalName: a}
    - try-status: {status.loadBalancer.ingress: [{hostname: a}]}
    - {get: "services?fieldSelector=spec.type=ClusterIP,spec.clusterIP!=None", pick: items.*.metadata.name}
    - {get: services/a, accept: table}

- case: a load balancer
  steps:
    - base: services
      body:
        metadata: {name: a}
        spec: {type: LoadBalancer, loadBalancerClass: a, externalTrafficPolicy: Local, selector: {a: b}, ports: [{port: 80}]}
      quiet: true
    - {get: services/a, accept: table}
    - under: spec
      try-update:
        - loadBalancerClass: b
        - loadBalancerClass: ~
        - healthCheckNodePort: 30002
        - {healthCheckNodePort: ~, ports.0.nodePort: ~}
        - externalTrafficPolicy: Cluster
        - type: NodePort
        - type: ClusterIP
        - {type: ClusterIP, loadBalancerClass: b}
    - under: status
      try-status:
        - loadBalancer.ingress: [{ip: 127.0.0.1}]
        - loadBalancer.ingress: [{ip: a}, {hostname: 127.0.0.1}, {hostname: A, ipMode: VIP}, {ip: 127.0.0.1, ipMode: Odd}]
        - loadBalancer.ingress: [{ip: 127.0.0.01, ports: [{port: 0, protocol: Odd, error: a b}]}]
        - conditions: [{type: a b}]
    - try-status: {spec.type: ~, status.loadBalancer.ingress: [{ip: 127.0.0.1}]}
    - edit: services/a/status
      body: {status.loadBalancer.ingress: [{ip: 127.0.0.1}, {hostname: a.very.long.name.example.com}]}
      accept: table
      pick: rows
    - try-update: {spec.type: NodePort}
