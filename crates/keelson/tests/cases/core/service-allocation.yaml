- case: an address and a port are held until their Service lets them go
  steps:
    - {post: services, body: {metadata: {name: a}, spec: &wanted {type: NodePort, clusterIP: 10.96.0.77, ports: [{port: 80, nodePort: 30077}]}}, pick: [spec]}
    - {get: ipaddresses/10.96.0.77, pick: [metadata.labels, spec]}
    - {post: services, body: {metadata: {name: b}, spec: *wanted}, says: already allocated}
    - {post: services, body: {metadata: {name: b}, spec: {type: NodePort, ports: [{port: 80, nodePort: 30077}]}}, says: already allocated}
    - {merge: services/a, body: {spec: {type: ExternalName, externalName: a.example.com}}, pick: [spec]}
    - {post: services, body: {metadata: {name: b}, spec: *wanted}, settle: true, quiet: true}

- case: deleting a Service deletes its Endpoints
  steps:
    - {post: services, body: {metadata: {name: a}, spec: {ports: [{port: 80}]}}, quiet: true}
    - {post: endpoints, body: {metadata: {name: a}}, quiet: true}
    - {delete: services/a, quiet: true}
    - {get: endpoints/a}

- case: families and ports
  steps:
    - {base: services, body: {metadata: {name: a}, spec: {selector: {a: b}, ports: [{name: a, port: 80}]}}}
    - under: spec
      try-create:
        - ipFamilyPolicy: PreferDualStack
        - ipFamilyPolicy: RequireDualStack
        - ipFamilies: [IPv4, IPv6]
        - clusterIP: "fd00::1"
        - clusterIP: 10.96.0.0
        - {clusterIP: None, selector: ~}
        - {clusterIP: None, selector: ~, ipFamilies: [IPv6], ipFamilyPolicy: SingleStack}
        - {type: NodePort, ports.0.nodePort: 30078, ports.1: {name: b, port: 80, protocol: UDP}}
        - {type: NodePort, ports.0.nodePort: 30078, ports.1: {name: b, port: 81, protocol: UDP, nodePort: 30078}}
        - {type: LoadBalancer, allocateLoadBalancerNodePorts: false, externalTrafficPolicy: Local}
