# The rules match a group that does not exist, so no policy is ever evaluated.
- case: policy
  steps:
    - base: validatingadmissionpolicies
      body: &policy
        metadata: {name: $ns}
        spec:
          paramKind: {apiVersion: v1, kind: ConfigMap}
          matchConstraints:
            resourceRules: [{operations: [CREATE], apiGroups: [none.example.com], apiVersions: [v1], resources: [things]}]
          validations: [{expression: "true"}]
    - under: spec
      try-create:
        - {failurePolicy: Other, matchConstraints: ~, validations: ~}
        - matchConstraints: {matchPolicy: Other, excludeResourceRules: [{resourceNames: [a, a, a/b]}]}
        - paramKind: {}
        - paramKind: {apiVersion: /v1, kind: aB}
        - paramKind: {apiVersion: a/b/c, kind: a.b}
        - paramKind.apiVersion: /
        - paramKind.apiVersion: A/v1
        - matchConditions: [{name: a, expression: " "}, {name: a, expression: "true"}]
        - variables: [{name: _a1, expression: "1"}]
        - variables: [{}, {name: " ", expression: "1"}, {name: in, expression: "1"}, {name: a-b, expression: " "}]
        - validations.0: {expression: " ", message: " ", messageExpression: " ", reason: Unauthorized}
        - validations.0.message: "a\nb"
        - validations.0.message: "a\n"
        - {validations: ~, auditAnnotations: [&note {key: a, valueExpression: "'a'"}]}
        - auditAnnotations: [*note, *note, {key: a/b, valueExpression: "'${5119*a}'"}, {}]
        - auditAnnotations: [*note,*note,*note,*note,*note,*note,*note,*note,*note,*note,*note,*note,*note,*note,*note,*note,*note,*note,*note,*note,*note]
    - try-create: [{metadata.name: A, spec.auditAnnotations: [*note]}]
    - try-update:
        - spec.failurePolicy: Ignore
        - status.observedGeneration: 1
    - try-status:
        - {status.observedGeneration: -1, spec.failurePolicy: Ignore, metadata.labels: {a: b}}
        - status.conditions: [{}]
        - status.typeChecking.expressionWarnings: [{}]
    - under: status.typeChecking
      try-status:
        - expressionWarnings:
            - {warning: w, fieldRef: "spec.validations[0].expression"}
            - {warning: w, fieldRef: "$.a['b'][*][1:2][-1][0, 1]"}
            - {warning: w, fieldRef: "..a"}
            - {warning: w, fieldRef: "a[?(@.b==\"c\")].d"}
            - {warning: w, fieldRef: "a[?(@.b)]"}
            - {warning: w, fieldRef: "a b 1.5"}
            - {warning: w, fieldRef: " "}
            - {warning: w, fieldRef: "a["}
            - {warning: w, fieldRef: "a[b]"}
            - {warning: w, fieldRef: "a[-]"}
            - {warning: w, fieldRef: "a[1:2:3:4]"}
            - {warning: w, fieldRef: "a[?(@.b"}
            - {warning: w, fieldRef: "....a"}
            - {warning: w, fieldRef: "a]"}
            - {warning: w, fieldRef: "\"a"}
            - {warning: w, fieldRef: "1.2.3"}
            - {warning: w, fieldRef: "a,b"}
            - {warning: w, fieldRef: "(a)"}
    - {get: validatingadmissionpolicies/$ns, accept: table}

- case: binding
  steps:
    - base: validatingadmissionpolicybindings
      body: &binding
        metadata: {name: $ns}
        spec: {policyName: $ns, validationActions: [Deny], paramRef: {name: a, namespace: $ns, parameterNotFoundAction: Allow}}
    - under: spec
      try-create:
        - {policyName: ~, validationActions: ~, paramRef: {}}
        - {policyName: A, validationActions: [Deny, Warn, Warn, Log]}
        - {paramRef.name: a/b, paramRef.parameterNotFoundAction: Other}
        - paramRef.selector: {matchLabels: {a: "!"}}
        - matchResources: {}
        - matchResources: {resourceRules: [{}], objectSelector: {matchLabels: {"!": a}}}
    - try-update: [{spec.validationActions: [Warn, Audit]}]
    - {get: &stored validatingadmissionpolicybindings/$ns, accept: table}
    - {edit: *stored, body: {spec.paramRef.namespace: ~}, quiet: true}
    - {get: *stored, accept: table}
    - edit: *stored
      body: {spec.paramRef.name: ~, spec.paramRef.selector: {matchLabels: {a: b}, matchExpressions: [{key: c, operator: In, values: [d, e]}]}}
      quiet: true
    - {get: *stored, accept: table}
    - {edit: *stored, body: {spec.paramRef: ~}, quiet: true}
    - {get: *stored, accept: table}

- case: an author must be able to read the parameters
  steps:
    - post: clusterroles
      body: {metadata: {name: $ns}, rules: [&author {apiGroups: [admissionregistration.k8s.io], resources: ["*"], verbs: ["*"]}]}
      quiet: true
    - post: clusterrolebindings
      body: {metadata: {name: $ns}, roleRef: {kind: ClusterRole, name: $ns}, subjects: [{kind: User, name: $ns}]}
      quiet: true
    - {post: validatingadmissionpolicies, body: *policy, as: [$ns], settle: true}
    - {post: validatingadmissionpolicies, body: *policy, quiet: true}
    - {merge: validatingadmissionpolicies/$ns, body: {spec: {failurePolicy: Ignore}}, as: [$ns], quiet: true}
    - {post: validatingadmissionpolicybindings, body: *binding, as: [$ns]}
    - {merge: clusterroles/$ns, body: {rules: [*author, {apiGroups: [""], resources: [configmaps], verbs: [get]}]}, quiet: true}
    - {post: validatingadmissionpolicybindings, body: *binding, as: [$ns], settle: true, quiet: true}
    - {merge: *stored, body: {spec: {paramRef: {name: ~, selector: {}}}}, as: [$ns]}
    - {merge: *stored, body: {spec: {policyName: missing}}, as: [$ns]}
    - {merge: validatingadmissionpolicies/$ns, body: {spec: {paramKind: {kind: Secret}}}, as: [$ns]}
    - {merge: validatingadmissionpolicies/$ns, body: {spec: {paramKind: {kind: Unknown}}}, as: [$ns]}
