- case: CertificateSubjectRestriction
  steps:
    - base: certificatesigningrequests
      quiet: true
      body:
        metadata: {name: $ns}
        spec: &spec
          signerName: kubernetes.io/kube-apiserver-client
          usages: [client auth]
          # For ada.
          request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHTk1FRUNBUUF3RGpFTU1Bb0dBMVVFQXd3RFlXUmhNQ293QlFZREsyVndBeUVBdUY0Y1FzUTRabVBsYlREQQpIMGdFNHVvOE85N3grTVp4TVlZN29Ua0k4bjJnQURBRkJnTXJaWEFEUVFCVWExUEZtNEhCclVBdVg3eGxNeDltCjd0MVM0MjNTNlhobGV1bXdSdi9UYlROdlFvcEFnQTMxSFZ5a21PbCs2eDBCUFkwMXg0NU9telZFUit6Uit0TUUKLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==
    - post: certificatesigningrequests?dryRun=All
      body:
        metadata: {name: $ns-b}
        spec: &master
          <<: *spec
          # For ada, in dev and system:masters.
          request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHME1HZ0NBUUF3TlRFTU1Bb0dBMVVFQ2d3RFpHVjJNUmN3RlFZRFZRUUtEQTV6ZVhOMFpXMDZiV0Z6ZEdWeQpjekVNTUFvR0ExVUVBd3dEWVdSaE1Db3dCUVlESzJWd0F5RUE5TkZYYVFuQnVJbEI5MXZmWHVYR25aRk40Qk8yCm1kZ2hPemJVeDJ0bCtrQ2dBREFGQmdNclpYQURRUUJvTmErSjVjaU1lb2k5V2NaVytuS0Y2eWlLekxEQzVRMVIKSVV4TU1lN2RSZmZqYTNzZGJyNS9RalRlY0Zhcit1YU9GQVZ5L1FkK1RvVjNmTkJCOURjTQotLS0tLUVORCBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0K
    - post: certificatesigningrequests?dryRun=All
      body: {metadata: {name: $ns-b}, spec: {<<: *master, signerName: a.example/b}}
      quiet: true

- case: CertificateApproval and CertificateSigning
  steps:
    - post: clusterroles
      quiet: true
      body:
        metadata: {name: $ns}
        rules:
          - apiGroups: &group [certificates.k8s.io]
            resources: [certificatesigningrequests/approval, certificatesigningrequests/status]
            verbs: [update]
          - {apiGroups: *group, resources: [signers], resourceNames: [a.example/approved, b.example/*], verbs: [approve]}
          - {apiGroups: *group, resources: [signers], resourceNames: [a.example/signed, b.example/*], verbs: [sign]}
    - post: clusterrolebindings
      body: {metadata: {name: $ns}, roleRef: {kind: ClusterRole, name: $ns}, subjects: [{kind: User, name: $ns}]}
      quiet: true
    - {base: certificatesigningrequests, body: {metadata: {name: $ns-a}, spec: {<<: *spec, signerName: a.example/approved}}, quiet: true}
    - &approve {try-approval: [{status.conditions: [{type: Approved, status: "True"}]}], as: $ns, settle: true, quiet: true}
    - &sign {try-status: [{status.conditions: [{type: Failed, status: "True"}]}, {metadata.labels.a: b}], as: $ns, quiet: true}
    - {base: certificatesigningrequests, body: {metadata: {name: $ns-b}, spec: {<<: *spec, signerName: a.example/signed}}, quiet: true}
    - *approve
    - *sign
    - {base: certificatesigningrequests, body: {metadata: {name: $ns-c}, spec: {<<: *spec, signerName: b.example/any}}, quiet: true}
    - *approve
    - *sign
