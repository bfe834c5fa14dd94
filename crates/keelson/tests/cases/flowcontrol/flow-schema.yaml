- case: rules
  steps:
    - base: flowschemas
      body:
        metadata: {name: $ns}
        spec:
          priorityLevelConfiguration: {name: workload-low}
          rules:
            - subjects: [{kind: User, user: {name: nobody}}]
              resourceRules: [{verbs: [get], apiGroups: [""], resources: [pods], namespaces: [a]}]
              nonResourceRules: [{verbs: [get], nonResourceURLs: [/a]}]
    - under: spec
      try-create:
        - matchingPrecedence: 1
        - matchingPrecedence: 10001
        - distinguisherMethod: {type: ByUser}
        - distinguisherMethod: {}
        - priorityLevelConfiguration.name: ""
        - priorityLevelConfiguration.name: A
        - rules.0: {}
    - under: spec.rules.0
      try-create:
        - subjects.0.kind: Robot
        - subjects.0.kind: Group
        - subjects.0.user.name: ""
        - subjects.0: {kind: ServiceAccount, serviceAccount: {}}
        - subjects.0: {kind: ServiceAccount, serviceAccount: {namespace: A, name: B}}
        - subjects.0: {kind: ServiceAccount, serviceAccount: {namespace: a, name: "*"}}
        - resourceRules.0: {}
        - resourceRules.0: {verbs: ["*", get], apiGroups: ["*", a], resources: ["*", a], namespaces: ["*", a]}
        - resourceRules.0.verbs: [fly]
        - resourceRules.0.namespaces: [a, B]
        - {resourceRules.0.namespaces: ~, resourceRules.0.clusterScope: true}
        - nonResourceRules.0.nonResourceURLs: [/, /a/*, a, "/a b", /a//b, /a*, /*/*, ""]

- case: the mandatory schemas keep their specs
  steps:
    - {merge: "flowschemas/exempt?dryRun=All", body: {spec: {matchingPrecedence: 2}}}
    - {merge: "flowschemas/catch-all?dryRun=All", body: {spec: {distinguisherMethod: ~}}}
    - {merge: "flowschemas/catch-all?dryRun=All", body: {metadata: {labels: {a: b}}}, pick: [spec]}
    - {merge: "flowschemas/catch-all/status?dryRun=All", body: {status: {conditions: [{type: A}, {type: A}, {}]}}}
    - {get: flowschemas/probes, accept: table, until: "False"}

- case: a schema says whether its level exists
  steps:
    - {post: flowschemas, body: {metadata: {name: $ns}, spec: {priorityLevelConfiguration: {name: $ns}}}, quiet: true}
    - {get: flowschemas/$ns, until: NotFound, pick: [status.conditions.0.status]}
    - {post: prioritylevelconfigurations, body: {metadata: {name: $ns}, spec: {type: Limited, limited: {limitResponse: {type: Reject}}}}, quiet: true}
    - {get: flowschemas/$ns, until: '"False"', pick: [status.conditions.0.status]}
