- case: managers share, conflict and let go
  steps:
    - {apply: "configmaps/a?fieldManager=one", body: {data: {k: v, l: w}}, managedFields: true}
    - {apply: "configmaps/a?fieldManager=two", body: {data: {k: v}}, managedFields: true}
    - {apply: "configmaps/a?fieldManager=two", body: {data: {k: x, l: x}}}
    - {apply: "configmaps/a?fieldManager=one", body: {}, managedFields: true}
    - {apply: "configmaps/a?fieldManager=one&force=true", body: {data: {k: x}}, managedFields: true}
    - {merge: configmaps/a, body: {data: {k: z}}, by: editor/1.0, managedFields: true}
    - {merge: configmaps/a, body: {metadata: {managedFields: [{}]}}, managedFields: true}

- case: malformed requests
  steps:
    - {apply: configmaps/a, body: {}}
    - {apply: "configmaps/a?fieldManager=one", body: {metadata: {name: b}}}
    - {apply: "configmaps/a?fieldManager=one", body: {kind: Secret}}
    - {apply: "configmaps/a?fieldManager=one", body: {metadata: {managedFields: [{manager: m}]}}}
    - {merge: "configmaps/a?force=true", body: {}}

- case: subresources own their own fields
  steps:
    - apply: replicasets/a?fieldManager=one
      body: &set
        spec:
          replicas: 1
          selector: {matchLabels: {app: a}}
          template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
      quiet: true
    - {apply: "replicasets/a/status?fieldManager=two", body: {spec: {replicas: 9}, status: {replicas: 1}}, quiet: true}
    - {merge: replicasets/a/scale, body: {spec: {replicas: 3}}, by: scaler}
    - {get: replicasets/a, managedFields: true, pick: metadata}
    - {apply: "replicasets/a?fieldManager=one", body: *set}
