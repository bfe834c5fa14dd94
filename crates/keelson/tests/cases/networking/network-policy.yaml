- case: rules
  steps:
    - {base: networkpolicies, body: {metadata: {name: a}}}
    - under: spec
      try-create:
        - egress: [{ports: [{}]}]
        - policyTypes: [Odd]
        - policyTypes: [Ingress, Egress, Ingress]
        - podSelector.matchLabels: {a: b c}
        - ingress.0.ports: [{port: 0, protocol: Odd}, {port: A}, {port: a, endPort: 1}, {endPort: 1}, {port: 2, endPort: 1}, {port: 1, endPort: 65536}]
        - ingress.0.from: [{}, {podSelector: {}, ipBlock: {}}, {namespaceSelector: {matchLabels: {a b: c}}}]
        - egress.0.to.0.ipBlock: {cidr: a}
        - egress.0.to.0.ipBlock: {cidr: 192.0.2.0/24, except: [a, 192.0.2.0/24, 198.51.100.0/25, "::/64"]}
        - egress.0.to.0.ipBlock: {cidr: 192.0.2.1/24, except: [192.0.2.01/32]}
    - try-update: {spec.podSelector.matchLabels.a: b}
    - {get: networkpolicies/a, accept: table}
