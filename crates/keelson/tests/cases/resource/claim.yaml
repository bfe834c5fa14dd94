- case: spec
  steps:
    - base: resourceclaims
      body: &claim
        metadata: {name: a}
        spec:
          devices:
            requests:
              - {name: one, exactly: {deviceClassName: gpu}}
              - {name: two, firstAvailable: [{name: big, deviceClassName: gpu}]}
    - under: spec.devices.requests
      try-create:
        - 0.name: two
        - 0.name: One
        - 0.exactly: ~
        - 1.exactly: {}
        - 0.exactly.allocationMode: All
        - {0.exactly.allocationMode: All, 0.exactly.count: 2}
        - 0.exactly.allocationMode: Some
        - {0.exactly.count: -1, 0.exactly.deviceClassName: GPU}
        - 0.exactly.selectors: [{}, {cel: {expression: ""}}]
        - 0.exactly.capacity: {requests: {memory: 1Gi}}
        - 0.exactly.adminAccess: false
        - 0.exactly.adminAccess: true
        - 0.exactly.tolerations: [{key: a}, {operator: Exists, effect: NoExecute}]
        - 0.exactly.tolerations: [{key: "!", value: "!"}, {operator: Exists, value: a}, {operator: In, effect: None}]
        - 1.firstAvailable.0.capacity: {requests: {memory: 1Gi}}
        - 1.firstAvailable.1: {name: big, count: -1, tolerations: [{key: "!"}]}
        - 1.firstAvailable: [{},{},{},{},{},{},{},{},{}]
    - under: spec.devices
      try-create:
        - constraints: [{requests: [one, two, two/big], matchAttribute: Example.com/numa_node}]
        - constraints: [{requests: [one, one, three, one/big, two/big/x, ""], matchAttribute: a/b}]
        - constraints: [{}, {matchAttribute: ""}, {matchAttribute: /}, {matchAttribute: a}, {matchAttribute: a/b/c}]
        - constraints: [{matchAttribute: a/1b}, {matchAttribute: "a/${33*b}"}, {matchAttribute: "${64*a}/b"}]
        - constraints: [{distinctAttribute: a/b}]
        - constraints: [{distinctAttribute: a}, {matchAttribute: a/b, distinctAttribute: c}]
        - config: [{requests: [three]}, {opaque: {driver: "!", parameters: 1}}]
    - try-update:
        - spec.devices.requests.0.exactly.count: 2
        - spec.devices.requests.0.exactly.count: ~
        - spec.devices.requests.0.exactly.adminAccess: true
        - spec.devices.requests.0.exactly.capacity: {requests: {memory: 1Gi}}
        - spec.devices.requests.0.name: One
    - {get: resourceclaims/a, accept: table}

- case: status
  steps:
    - {post: resourceclaims, body: *claim, quiet: true}
    - {merge: resourceclaims/a/status, body: {status: {reservedFor: [&pod {resource: pods, name: p, uid: u}]}}}
    - base: resourceclaims
      body: {metadata: {name: b, finalizers: [example.com/hold]}, spec: {devices: {requests: [{name: one, exactly: {deviceClassName: gpu}}]}}}
    - under: status.allocation
      try-status:
        - devices.results: [{}]
        - devices.results: [{request: two, driver: "!", pool: a//b, device: A}]
        - devices.results: [{request: one, driver: d, pool: "${127*a}/${127*a}", device: x}]
        - devices.results: [{request: one, driver: d, pool: p, device: x, adminAccess: true}]
        - devices.results: [{request: one, driver: d, pool: p/q, device: x, tolerations: [{key: "!"}]}]
        - allocationTimestamp: "2020-01-01T00:00:00Z"
          devices.results: [{request: one, driver: d, pool: p, device: x, shareID: s, consumedCapacity: {a: 1}, bindingConditions: ["!"]}]
        - devices.config: [{}, {source: Other, requests: [two], opaque: {}}]
        - devices.config: [{source: FromClass, requests: [one], opaque: {driver: d, parameters: {}}}]
        - nodeSelector: {}
        - nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In, values: ["!"]}]}]}
    - merge: resourceclaims/b/status
      body:
        status:
          allocation: {devices: {results: [{request: one, driver: d, pool: p, device: x}]}}
          devices: [&report {driver: d, pool: p, device: x}]
          reservedFor: [*pod]
    - {get: resourceclaims/b, accept: table}
    - try-status: [{metadata.labels: {a: b}, spec.devices: {}}]
    - under: status
      try-status:
        - allocation.devices.results.0.pool: q
        - allocation: ~
        - {allocation: ~, reservedFor: ~}
        - reservedFor.1: *pod
        - reservedFor.1: {}
        - devices.1: *report
        - devices.1: {}
        - devices.0.device: z
        - devices.0.shareID: s
        - devices.0.data: [1]
        - devices.0.data: {a: "${10240*a}"}
        - devices.0.conditions: [{}]
        - devices.0.networkData: {ips: [192.0.2.5/24, "2001:db8::5/64"]}
        - devices.0.networkData: {interfaceName: "${257*a}", hardwareAddress: "${129*a}"}
        - devices.0.networkData.ips: [192.0.2.5, 192.0.2.05/24, "2001:DB8::5/64", "::ffff:192.0.2.5/120", 192.0.2.5]
    - {delete: resourceclaims/b, quiet: true}
    - {get: resourceclaims/b, accept: table}
    - try-status:
        - status.reservedFor.0.name: q
        - status.reservedFor: ~
    - {merge: resourceclaims/b, body: {metadata: {finalizers: ~}}, quiet: true}

- case: admin access needs a label on the namespace
  steps:
    - {merge: namespaces/$ns, body: {metadata: {labels: {resource.kubernetes.io/admin-access: "True"}}}, quiet: true}
    - post: resourceclaims
      body: &admin {metadata: {name: a}, spec: {devices: {requests: [{name: one, exactly: {deviceClassName: gpu, adminAccess: true}}]}}}
    - {merge: namespaces/$ns, body: {metadata: {labels: {resource.kubernetes.io/admin-access: "true"}}}, quiet: true}
    - {post: resourceclaims, body: *admin, pick: [spec]}
    - merge: resourceclaims/a/status
      body: {status: {allocation: {devices: {results: [{request: one, driver: d, pool: p, device: x, adminAccess: true}]}}}}
      pick: [status]
    - {merge: namespaces/$ns, body: {metadata: {labels: {resource.kubernetes.io/admin-access: ~}}}, quiet: true}
    - {merge: resourceclaims/a, body: {metadata: {labels: {a: b}}}, quiet: true}
    - {merge: resourceclaims/a/status, body: {status: {reservedFor: [*pod]}}, quiet: true}
