- case: rules
  steps:
    - {base: endpoints, body: {metadata: {name: a}, subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]}}
    - under: subsets.0
      try-create:
        - addresses: ~
        - addresses: [{}, {ip: 127.0.0.1}, {ip: "::"}, {ip: "ff02::1"}, {ip: 192.0.2.1, hostname: a.b, nodeName: A}]
        - notReadyAddresses: [{ip: 169.254.0.1}]
        - addresses: [{ip: 192.0.2.02}, {ip: "2001:DB8::0:1"}, {ip: 192.0.2.1}]
        - ports: [{port: 0, protocol: Odd}, {port: 80, name: A, appProtocol: a b}]
        - ports: [{port: 80, name: a}, {port: 80, name: a}]
    - try-update: [{subsets: ~}, {subsets.0.addresses.0.nodeName: a}, {subsets.0.addresses.0.ip: 127.0.0.1}]
    - {get: endpoints/a, accept: table}
    - {edit: endpoints/a, body: {subsets.0.addresses.1.ip: "2001:db8::1", subsets.0.ports: [{name: a, port: 1}, {name: b, port: 2}]}, accept: table, pick: rows}
    - {edit: endpoints/a, body: {subsets.0.ports: ~}, accept: table, pick: rows}
