- case: rules
  steps:
    - base: certificatesigningrequests
      body:
        metadata: {name: $ns}
        spec:
          signerName: a.io/$ns
          usages: [client auth]
          request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHTE1EOENBUUF3RERFS01BZ0dBMVVFQXd3QllUQXFNQVVHQXl0bGNBTWhBTTJiMGdYaitxbE82aU5YSEo3Qgp2WDNJL0I4Qlk5QWNLOUhpcWRNVCtWUGVvQUF3QlFZREsyVndBMEVBQmNSbjZpYlRBbm1TdTc3U0FBbEZsOTBZCkJTQUhvUGVRN1dVVjhOTUJSdHJHVExkWk04VEdPMXlrVU55dXJMbGlQdlZSVXlxZDBkWjBHeEJiWEYzeURBPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==
    - try-create: [{metadata.name: "A:b"}, {status.conditions: [&approved {type: Approved, status: "True"}]}]
    - under: spec
      try-create:
        - {request: YQ==, usages: ~, signerName: ~}
        - {usages: [odd, any, any], expirationSeconds: 599}
        - signerName: kubernetes.io/legacy-unknown
        - signerName: a/b
        - signerName: a.io/b/c
        - signerName: A.io/B
        - signerName: a.io/${600*b}
        - {username: ada, groups: [a], uid: a, extra: {a: [b]}}
    - try-update: [{spec.usages: [any]}, {status.conditions: [*approved]}]
    - under: status
      try-approval:
        - conditions: [*approved]
        - conditions: [*approved, *approved, &denied {type: Denied, status: "True"}]
        - conditions: [{}, {type: Approved, status: "False"}, {type: Other, status: Odd}]
        - certificate: &issued LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJMRENCMzZBREFnRUNBaFJHenhvZEU2QjNrUVVPdGRDNm9wU2hFUEtGNURBRkJnTXJaWEF3RERFS01BZ0cKQTFVRUF3d0JZVEFlRncweU56QXhNRE13TkRBeE16QmFGdzB5TnpBeE1EUXdOREF4TXpCYU1Bd3hDakFJQmdOVgpCQU1NQVdFd0tqQUZCZ01yWlhBRElRRE5tOUlGNC9xcFR1b2pWeHlld2IxOXlQd2ZBV1BRSEN2UjRxblRFL2xUCjNxTlRNRkV3SFFZRFZSME9CQllFRkVJRGZTQ016NlVHRjVpWWU0L1Y3SVJraG1NMU1COEdBMVVkSXdRWU1CYUEKRkVJRGZTQ016NlVHRjVpWWU0L1Y3SVJraG1NMU1BOEdBMVVkRXdFQi93UUZNQU1CQWY4d0JRWURLMlZ3QTBFQQp3UXNWZUxCZm1aajlMWCt0SEpaYVZCays2N2F5dHEwamJqb1hieU9TazhQRG5BbHZVTjYvMGxPQ3I0bDR2TFYwCkhXWDRlUzVhSmtheWpnUXJHeFVpQkE9PQotLS0tLUVORCBDRVJUSUZJQ0FURS0tLS0tCg==
    - under: status
      try-status:
        - conditions: [*approved, {type: Failed, status: "True"}]
        - certificate: YQ==
        - certificate: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCllRPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQo=
    - {get: certificatesigningrequests/$ns, accept: table}
    - {edit: certificatesigningrequests/$ns/approval, body: {status.conditions: [*approved]}, pick: status}
    - {edit: certificatesigningrequests/$ns/status, body: {status.certificate: *issued}, accept: table, pick: rows}
    - try-approval: [{status.conditions: ~}, {status.conditions: [*denied]}, {status.conditions.0.reason: Other}]
    - try-status: [{status.certificate: ~}, {status.conditions: ~}]
    - {get: "certificatesigningrequests?fieldSelector=spec.signerName=a.io/$ns", pick: items.*.metadata.name}
