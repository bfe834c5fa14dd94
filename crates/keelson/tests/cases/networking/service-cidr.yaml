- case: rules
  steps:
    - {base: servicecidrs, body: {metadata: {name: $ns}, spec: {cidrs: ["2001:db8:7::/112"]}}}
    - under: spec
      try-create:
        - cidrs: ~
        - cidrs: [a]
        - cidrs: [192.0.2.1/24]
        - cidrs: ["2001:DB8::/112"]
        - cidrs: [192.0.2.0/25, 192.0.2.128/25]
        - cidrs: [192.0.2.0/25, "2001:db8::/112", 192.0.2.128/25]
    - under: spec
      try-update:
        - cidrs.1: 192.0.2.0/24
        - cidrs.1: "2001:db8:8::/112"
        - cidrs.0: 192.0.2.0/24
    - try-status: {status.conditions: [{type: a b}]}
    - {get: servicecidrs/$ns, accept: table}
