- flags: ["--runtime-config=api/beta=true,batch/v1/cronjobs=false,autoscaling/v1=false,batch/v1beta1"]
- include: discovery.cases

- case: what is turned off
  steps:
    - {get: /apis/batch/v1/cronjobs}
    - {get: /apis/batch/v1/jobs, quiet: true}
    - {get: /apis/autoscaling/v1/horizontalpodautoscalers}

- case: devices in v1beta1
  steps:
    - {get: /apis/resource.k8s.io/v1beta1}
    - base: resourceclaims.v1beta1.resource.k8s.io
      body:
        metadata: {name: a}
        spec:
          devices:
            requests:
              - {name: one, deviceClassName: gpu}
              - {name: two, firstAvailable: [{name: big, deviceClassName: gpu}]}
    - {get: resourceclaims/a, pick: [spec]}
    - {get: resourceclaims.v1beta2.resource.k8s.io/a, pick: [apiVersion, spec]}
    - apply: resourceclaims.v1beta1.resource.k8s.io/a?fieldManager=m
      body: {metadata: {labels: {a: b}}}
      managedFields: true
    - base: resourceslices.v1beta1.resource.k8s.io
      body:
        metadata: {name: $ns}
        spec: {driver: example.com, nodeName: n1, pool: {name: p, resourceSliceCount: 1}, devices: [{name: d, basic: {attributes: {a: {int: 1}}}}]}
    - {get: resourceslices/$ns, pick: [spec]}

- case: versions that differ only in name
  steps:
    - {get: servicecidrs.v1beta1.networking.k8s.io/kubernetes, pick: [apiVersion, spec]}
    - {get: ipaddresses.v1beta1.networking.k8s.io/10.96.0.1, pick: [apiVersion, spec]}
    - {post: volumeattributesclasses.v1beta1.storage.k8s.io, body: {metadata: {name: $ns}, driverName: d, parameters: {a: b}}}

- case: LeaseCandidate
  steps:
    - base: leasecandidates
      body: {metadata: {name: a}, spec: {leaseName: l, binaryVersion: 1.34.0, emulationVersion: 1.33.0, strategy: OldestEmulationVersion}}
    - under: spec
      try-create:
        - leaseName: ""
        - binaryVersion: "1.34"
        - binaryVersion: 1.32.0
        - emulationVersion: ""
        - strategy: ""
        - strategy: Other
        - {strategy: example.com/other, emulationVersion: ""}
    - try-update: [{spec.leaseName: other}]
    - {get: leasecandidates, accept: table}

- case: MutatingAdmissionPolicy
  steps:
    - {get: /apis/admissionregistration.k8s.io/v1beta1}
    - base: mutatingadmissionpolicies
      body:
        metadata: {name: $ns}
        spec:
          matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
          reinvocationPolicy: Never
          mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{}"}}]
    - under: spec
      try-create:
        - mutations: ~
        - reinvocationPolicy: ~
        - matchConstraints: ~
        - matchConstraints.resourceRules.0.operations: [DELETE]
        - mutations.0.patchType: JSONPatch
        - mutations.0.patchType: Other
        - mutations.0.applyConfiguration.expression: ""
        - matchConditions: [{name: a, expression: "1"}]
    - {get: mutatingadmissionpolicies/$ns, accept: table}
    - base: mutatingadmissionpolicybindings
      body: {metadata: {name: $ns}, spec: {policyName: p, matchResources: {}}}
    - try-create: [{spec.policyName: ""}, {spec.paramRef: {name: a}}]
    - {get: mutatingadmissionpolicybindings/$ns, accept: table}
