# Every policy selects the case's namespace, or a label with its name. Stock looks for changes once a
# second, so a case waits twice.
- case: expressions are compiled
  steps:
    - base: validatingadmissionpolicies
      body:
        metadata: {name: $ns}
        spec:
          matchConstraints: &configmaps
            resourceRules: [&rule {operations: ["*"], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}]
            namespaceSelector: &here {matchLabels: {kubernetes.io/metadata.name: $ns}}
          validations: [{expression: "true"}]
    - under: spec
      try-create:
        - validations:
            - expression: "object."
            - expression: "object.ready"
            - expression: "1"
            - expression: "params.a == 1"
            - expression: "variables.a == 1"
            - expression: "request.uid == ''"
            - expression: "request.name == 1"
            - expression: "request.userInfo.extra['a'][0] == 'b' && request.options.a && request.dryRun"
            - expression: "request.requestKind.kind == request.resource.resource"
            - expression: "request.kind == request.resource"
            - expression: "namespaceObject.metadata.uid == ''"
            - expression: "namespaceObject.metadata.UID == namespaceObject.metadata.namespace"
            - expression: "namespaceObject.status.conditions[0].lastTransitionTime < namespaceObject.metadata.creationTimestamp"
            - expression: "namespaceObject == null || namespaceObject.kind == ''"
            - expression: "namespaceObject == null || request.namespace == ''"
            - expression: "authorizer.requestResource.check('get').allowed()"
        - validations:
            - {expression: "true", messageExpression: "1"}
            - {expression: "true", messageExpression: "object.text"}
            - {expression: "true", messageExpression: "string(params.a)"}
            - {expression: "true", messageExpression: "authorizer.path('/').check('get').reason()"}
        - auditAnnotations:
            - {key: a, valueExpression: "1"}
            - {key: b, valueExpression: "null"}
            - {key: c, valueExpression: "object.text"}
            - {key: d, valueExpression: "string(params.a)"}
            - {key: e, valueExpression: "authorizer.path('/').check('get').reason()"}
            - {key: f, valueExpression: "true ? 'a' : null"}
        - variables:
            - {name: early, expression: "variables.late"}
            - {name: late, expression: "1"}
            - {name: broken, expression: "1 +"}
            - {name: reader, expression: "variables.broken.a"}
            - {name: typed, expression: "variables.late + 'a'"}
            - {name: a__b, expression: "[1]"}
            - {name: late, expression: "string(variables.a__b[0])"}
            - {name: retyped, expression: "variables.late + 'a'"}
        - variables: [{name: a, expression: "true"}]
          validations.0.expression: variables.a
          matchConditions:
            - {name: a, expression: variables.a}
            - {name: b, expression: "params == null"}
            - {name: c, expression: "'a'"}
            - {name: d, expression: "namespaceObject.metadata.name == ''"}
    - base: validatingwebhookconfigurations
      body:
        metadata: {name: $ns}
        webhooks:
          - &hook
            name: a.example.com
            admissionReviewVersions: [v1]
            sideEffects: None
            clientConfig: {service: {namespace: $ns, name: absent}}
            namespaceSelector: *here
    - under: webhooks.0
      try-create:
        - matchConditions:
            - {name: a, expression: "params == null"}
            - {name: b, expression: "object"}
            - {name: c, expression: "authorizer.path('/').check('get').allowed()"}

- case: what an expression can read
  steps:
    - post: validatingadmissionpolicies
      quiet: true
      body:
        metadata: {name: $ns}
        spec:
          matchConstraints: *configmaps
          variables:
            - {name: unused, expression: "object.nothing"}
            - {name: name, expression: "(object == null ? oldObject : object).metadata.name"}
            - {name: loud, expression: "variables.name.upperAscii()"}
            - {name: map__x, expression: "{'a': 1}"}
          validations:
            - expression: variables.loud != 'DENIED' && variables.map__x.a == 1
              messageExpression: "'not ' + variables.loud"
              reason: Forbidden
            - expression: request.name == variables.name && request.namespace == '$ns' && !has(request.subResource)
            - expression: request.kind.kind == 'ConfigMap' && request.resource.group == '' && request.userInfo.username == 'admin'
            - expression: request.options.kind.upperAscii() == request.operation + 'OPTIONS'
            - expression: request.dryRun == has(request.options.dryRun)
            - expression: (oldObject == null) == (request.operation == 'CREATE')
            - expression: object == null || (object.kind == 'ConfigMap' && object.apiVersion == 'v1')
            - expression: namespaceObject.metadata.labels['kubernetes.io/metadata.name'] == '$ns'
            - expression: namespaceObject.status.phase == 'Active'
            - expression: authorizer.requestResource.check('delete').allowed()
            - expression: "!authorizer.serviceAccount('$ns', 'default').group('').resource('secrets').check('get').allowed()"
            - expression: object != null || !has(oldObject.data)
              reason: RequestEntityTooLarge
    - &bind {post: validatingadmissionpolicybindings, quiet: true, body: {metadata: {name: $ns}, spec: {policyName: $ns, validationActions: [Deny]}}}
    - &wait {get: namespaces/$ns, settle: true, quiet: true}
    - *wait
    - {post: configmaps, body: {metadata: {name: denied}}, says: [not DENIED, denied request]}
    - {post: "configmaps?dryRun=All", body: {metadata: {name: a}}, quiet: true}
    - {post: configmaps, body: {metadata: {name: a}}, quiet: true}
    - {merge: configmaps/a, body: {data: {k: v}}, quiet: true}
    - {delete: configmaps/a, says: "failed expression: object != null"}
    - {merge: configmaps/a, body: {data: ~}, quiet: true}
    - {delete: configmaps/a, quiet: true}

- case: messages, errors and actions
  steps:
    - post: validatingadmissionpolicies
      quiet: true
      body:
        metadata: {name: $ns}
        spec:
          matchConstraints: *configmaps
          matchConditions:
            - {name: fails, expression: "object.metadata.name != 'condition' || object.data.k == 'v'"}
            - {name: holds, expression: "!has(object.metadata.labels)"}
          validations:
            - {expression: "!has(object.data) || !('say' in object.data)", messageExpression: string(object.data.say), message: fixed}
            - {expression: "object.metadata.name != 'error' || object.data.k == 'v'", reason: Forbidden}
          auditAnnotations: [{key: a, valueExpression: "object.metadata.name == 'annotation' ? string(object.data.k) : ''"}]
    - *bind
    - *wait
    - *wait
    - {post: &dry "configmaps?dryRun=All", body: {metadata: {name: a}, data: {say: computed}}, says: &either [computed, fixed]}
    - {post: *dry, body: {metadata: {name: a}, data: {say: " "}}, says: *either}
    - {post: *dry, body: {metadata: {name: a}, data: {say: "computed\ntwice"}}, says: *either}
    - {post: *dry, body: {metadata: {name: a}, data: {say: "computed${5120*a}"}}, says: *either}
    - &error {post: *dry, body: {metadata: {name: error}}, quiet: true, says: resulted in error}
    - &condition {post: *dry, body: {metadata: {name: condition}}, quiet: true}
    - {post: *dry, body: {metadata: {name: condition, labels: {a: b}}}, quiet: true}
    - &annotation {post: *dry, body: {metadata: {name: annotation}}, quiet: true}
    - {merge: validatingadmissionpolicybindings/$ns, body: {spec: {validationActions: [Warn, Audit]}}, quiet: true}
    - *wait
    - *wait
    - &violation {post: *dry, body: {metadata: {name: a}, data: {say: computed}}, quiet: true}
    - *error
    - *condition
    - *annotation
    - {merge: validatingadmissionpolicies/$ns, body: {spec: {failurePolicy: Ignore}}, quiet: true}
    - *wait
    - *wait
    - *violation
    - *error
    - *condition
    - *annotation

- case: budgets
  steps:
    - post: validatingadmissionpolicies
      quiet: true
      body:
        metadata: {name: $ns}
        spec:
          matchConstraints: *configmaps
          validations: [&costly {expression: "!object.data.a.contains(object.data.b)"}, *costly, *costly, *costly, *costly, *costly,
                        *costly, *costly, *costly, *costly, *costly, *costly]
    - *bind
    - *wait
    - *wait
    - {post: *dry, body: {metadata: {name: a}, data: {a: "${9000*a}", b: "${9000*b}"}}, quiet: true}
    - {post: *dry, body: {metadata: {name: a}, data: {a: "${9500*a}", b: "${9500*b}"}}, says: cost budget}

- case: parameters
  steps:
    - {post: secrets, body: {metadata: {name: p, labels: {group: a, refuse: one}}}, quiet: true}
    - {post: secrets, body: {metadata: {name: q, labels: {group: a, refuse: two}}}, quiet: true}
    - post: validatingadmissionpolicies
      quiet: true
      body:
        metadata: {name: $ns}
        spec:
          matchConstraints: *configmaps
          paramKind: {apiVersion: v1, kind: Secret}
          validations:
            - {expression: "params != null", reason: Forbidden}
            - expression: params.kind == 'Secret' && object.metadata.name != params.metadata.labels.refuse
    - *bind
    - *wait
    - *wait
    - &one {post: *dry, body: {metadata: {name: one}}, quiet: true, says: failed to configure}
    - {merge: &binding validatingadmissionpolicybindings/$ns, body: {spec: {paramRef: {name: p, parameterNotFoundAction: Deny}}}, quiet: true}
    - *wait
    - *wait
    - *one
    - &two {post: *dry, body: {metadata: {name: two}}, quiet: true, says: failed to configure}
    - {merge: *binding, body: {spec: {paramRef: {name: ~, selector: {matchLabels: {group: a}}}}}, quiet: true}
    - *wait
    - *wait
    - *two
    - {merge: *binding, body: {spec: {validationActions: [Warn], paramRef: {namespace: kube-public}}}, quiet: true}
    - *wait
    - *wait
    - *two
    - {merge: *binding, body: {spec: {paramRef: {parameterNotFoundAction: Allow}}}, quiet: true}
    - *wait
    - *wait
    - *two
    - {merge: validatingadmissionpolicies/$ns, body: {spec: {paramKind: {kind: Namespace}}}, quiet: true}
    - *wait
    - *wait
    - *two
    - {merge: validatingadmissionpolicies/$ns, body: {spec: {paramKind: {kind: Unknown}}}, quiet: true}
    - *wait
    - *wait
    - *two
    - {delete: *binding, quiet: true}
    - *wait
    - *wait
    - *two

- case: what a policy applies to
  steps:
    - post: validatingadmissionpolicies
      quiet: true
      body:
        metadata: {name: $ns}
        spec:
          matchConstraints:
            objectSelector: {matchLabels: &label {case: $ns}}
            resourceRules:
              - {<<: *rule, apiGroups: [autoscaling], resources: ["*"]}
              - {<<: *rule, apiGroups: ["", admissionregistration.k8s.io, authentication.k8s.io], resources: ["*"]}
            excludeResourceRules: [{<<: *rule, resourceNames: [excluded]}]
          validations:
            - {expression: "request.kind.version == 'v1' && object.apiVersion.endsWith('v1')", reason: Forbidden}
            - {expression: "(namespaceObject == null) == !has(object.metadata.namespace)", reason: Forbidden}
            - {expression: "false"}
    - *bind
    - *wait
    - *wait
    - {post: *dry, body: {metadata: {name: a}}, quiet: true}
    - {post: *dry, body: &labelled {metadata: {name: a, labels: *label}}}
    - {post: *dry, body: {metadata: {name: excluded, labels: *label}}, quiet: true}
    - &autoscaler
      post: horizontalpodautoscalers.v2.autoscaling?dryRun=All
      body: {<<: *labelled, spec: {maxReplicas: 1, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}}
      quiet: true
    - &namespace {post: "namespaces?dryRun=All", body: *labelled, quiet: true}
    - {post: "validatingwebhookconfigurations?dryRun=All", body: *labelled, quiet: true}
    - {post: "validatingadmissionpolicybindings?dryRun=All", body: {<<: *labelled, spec: {policyName: a, validationActions: [Deny]}}, quiet: true}
    - {post: selfsubjectreviews, body: *labelled, quiet: true}
    - merge: *binding
      body: {spec: {matchResources: {matchPolicy: Exact, resourceRules: [{<<: *rule, apiGroups: ["*"], resources: ["*"], scope: Namespaced}]}}}
      quiet: true
    - *wait
    - *wait
    - {post: *dry, body: *labelled}
    - *autoscaler
    - *namespace

- case: custom resources, as objects and as parameters
  steps:
    - post: customresourcedefinitions
      quiet: true
      body:
        metadata: {name: limits.$ns.example.com}
        spec:
          group: $ns.example.com
          scope: Namespaced
          names: {plural: limits, kind: Limit}
          versions:
            - &version {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}
            - {<<: *version, name: v2, storage: false}
    - *wait
    - {post: &limits-v1 /apis/$ns.example.com/v1/namespaces/$ns/limits, body: {apiVersion: $ns.example.com/v1, kind: Limit, metadata: {name: most}, size: 2}, quiet: true}
    - post: validatingadmissionpolicies
      quiet: true
      body:
        metadata: {name: $ns}
        spec:
          paramKind: {apiVersion: $ns.example.com/v2, kind: Limit}
          matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [$ns.example.com], apiVersions: [v2], resources: [limits]}]}
          validations:
            - {expression: "object.apiVersion.endsWith('v2') && params.apiVersion == object.apiVersion && request.requestKind.version == 'v1'"}
            - {expression: object.size <= params.size, reason: Forbidden}
    - post: validatingadmissionpolicybindings
      quiet: true
      body: {metadata: {name: $ns}, spec: {policyName: $ns, validationActions: [Deny], paramRef: {name: most, parameterNotFoundAction: Deny}}}
    # Stock finds a new kind of parameters only when it next reads discovery.
    - {post: "/apis/$ns.example.com/v1/namespaces/$ns/limits?dryRun=All", until: Forbidden, body: {apiVersion: $ns.example.com/v1, kind: Limit, metadata: {name: a}, size: 3}}
    - {post: *limits-v1, body: {apiVersion: $ns.example.com/v1, kind: Limit, metadata: {name: b}, size: 2}, quiet: true}

# The Service does not exist, so a call fails before anything is dialled.
- case: match conditions of a webhook
  steps:
    - post: mutatingwebhookconfigurations
      quiet: true
      body:
        metadata: {name: $ns}
        webhooks:
          - <<: *hook
            rules: [*rule]
            matchConditions:
              - {name: a, expression: "object.data.call == 'yes'"}
              - {name: b, expression: "request.name != 'skipped' && authorizer.requestResource.check('get').allowed()"}
    - *wait
    - {post: *dry, body: {metadata: {name: a}, data: {call: "yes"}}, says: failed calling webhook}
    - {post: *dry, body: {metadata: {name: a}, data: {call: "no"}}, quiet: true}
    - {post: *dry, body: {metadata: {name: skipped}}, quiet: true}
    - &failing {post: *dry, body: {metadata: {name: a}}, quiet: true}
    - {json-patch: mutatingwebhookconfigurations/$ns, body: [{op: add, path: /webhooks/0/failurePolicy, value: Ignore}], quiet: true}
    - *wait
    - *failing
