- flags: [--emulated-version=1.33]
- include: discovery.cases
- include: features.cases
- include: expressions.cases
- include: roles.cases

- case: a new policy has the CEL libraries of the release before
  steps:
    - base: validatingadmissionpolicies
      body:
        metadata: {name: $ns}
        spec:
          matchConstraints: {resourceRules: [{apiGroups: [none], apiVersions: [v1], operations: [CREATE], resources: [none]}]}
          validations: [{expression: "true"}]
    - under: spec
      try-create:
        - validations.0.expression: "isSemver('1.0.0')"
        - validations.0.messageExpression: "string(isSemver('1.0.0'))"
        - variables: [{name: a, expression: "isSemver('1.0.0')"}]
        - matchConditions: [{name: a, expression: "isSemver('1.0.0')"}]
        - auditAnnotations: [{key: a, valueExpression: "string(isSemver('1.0.0'))"}]
