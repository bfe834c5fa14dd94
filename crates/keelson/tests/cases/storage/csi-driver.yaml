- case: rules
  steps:
    - {base: csidrivers, body: {metadata: {name: $ns}}}
    - try-create: [{metadata.name: A.b}, {metadata.name: "${64*a}"}]
    - under: spec
      try-create:
        - {fsGroupPolicy: Odd, volumeLifecycleModes: [Odd]}
        - tokenRequests: [{expirationSeconds: 599}, {audience: a, expirationSeconds: 4294967297}, {audience: a}]
        - nodeAllocatableUpdatePeriodSeconds: 9
    - under: spec
      try-update:
        - {attachRequired: false, volumeLifecycleModes: [Ephemeral]}
        - {podInfoOnMount: true, fsGroupPolicy: File, storageCapacity: true, seLinuxMount: true}
        - requiresRepublish: true
    - {edit: csidrivers/$ns, body: {spec.tokenRequests: [{audience: a}, {}]}, accept: table}
