- case: rules
  steps:
    - base: prioritylevelconfigurations
      body: {metadata: {name: $ns}, spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {}}}}}
    - try-create:
        - spec.type: Exempt
        - spec.type: Other
        - spec.exempt: {}
        - spec.limited: ~
        - metadata.annotations: {flowcontrol.k8s.io/v1beta3-preserve-zero-concurrency-shares: ""}
    - under: spec.limited
      try-create:
        - nominalConcurrencyShares: 0
        - {nominalConcurrencyShares: -1, lendablePercent: 101, borrowingLimitPercent: -1}
        - limitResponse.type: Reject
        - limitResponse.type: Drop
        - limitResponse.queuing: ~
        - limitResponse.queuing: {queues: -1, handSize: -1, queueLengthLimit: -1}
        - limitResponse.queuing: {queues: 4}
        - limitResponse.queuing: {queues: 64, handSize: 10}
        - limitResponse.queuing: {queues: 65, handSize: 10}
    - {get: prioritylevelconfigurations/$ns, accept: table}

- case: the mandatory levels keep their specs
  steps:
    - {merge: "prioritylevelconfigurations/exempt?dryRun=All", body: {spec: {exempt: {lendablePercent: 5}}}, pick: [spec]}
    - {merge: "prioritylevelconfigurations/exempt?dryRun=All", body: {spec: {exempt: {lendablePercent: 500}}}}
    - {merge: "prioritylevelconfigurations/catch-all?dryRun=All", body: {spec: {limited: {lendablePercent: 5}}}}
    - {get: prioritylevelconfigurations/exempt, accept: table}
