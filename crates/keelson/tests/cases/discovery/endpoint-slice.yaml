- case: rules
  steps:
    - {base: endpointslices, body: {metadata: {name: a}, addressType: IPv4, endpoints: [{addresses: [192.0.2.1]}], ports: [{}]}}
    - try-create:
        - addressType: ~
        - addressType: IP
        - addressType: IPv6
        - {addressType: IPv6, endpoints.0.addresses: ["2001:DB8::1", "::1", "::ffff:192.0.2.1"]}
        - {addressType: FQDN, endpoints.0.addresses: [a.b.]}
        - {addressType: FQDN, endpoints.0.addresses: [a]}
        - ports: [{}, {}]
        - ports: [{name: A, protocol: Odd, appProtocol: a b, port: 70000}]
        - {endpoints: ~, ports: ~}
    - under: endpoints.0
      try-create:
        - addresses: []
        - addresses: [127.0.0.1, 169.254.0.1, 0.0.0.0, a]
        - addresses: [192.0.2.01]
        - {hostname: a.b, nodeName: A, zone: a b}
        - deprecatedTopology: {kubernetes.io/hostname: a}
        - hints: {forZones: [{name: a}, {name: a}, {name: a b}], forNodes: [{name: a}, {name: a}, {name: A}]}
        - hints.forZones: [{name: a}, {name: b}, {name: c}, {name: d}, {name: e}, {name: f}, {name: g}, {name: h}, {name: i}]
    - try-update: [{addressType: FQDN}, {metadata.labels.a: b}, {metadata.annotations.a: b}, {ports.0.port: 1}]
    - {get: endpointslices/a, accept: table}
    - edit: endpointslices/a
      body: {ports: [{name: a}, {name: b, port: 1}, {}, {name: d}], endpoints.0.addresses: [192.0.2.1, 192.0.2.2, 192.0.2.3, 192.0.2.4]}
      accept: table
      pick: rows
