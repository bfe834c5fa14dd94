apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - {level: None, users: ["system:apiserver", "system:kube-aggregator"]}
  - {level: None, nonResourceURLs: ["/readyz*"]}
  - {level: Metadata, resources: [{resources: [secrets]}]}
  # The documents name the server's address and all that it serves.
  - {level: Metadata, nonResourceURLs: ["*"]}
  - level: Request
    omitStages: [RequestReceived]
    resources: [{resources: [namespaces]}, {group: admissionregistration.k8s.io}, {group: apiextensions.k8s.io}]
  - {level: RequestResponse, omitManagedFields: true, resources: [{group: apps}]}
  - {level: RequestResponse}
