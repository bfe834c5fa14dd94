- case: a definition is established, described and deleted
  steps:
    - post: customresourcedefinitions
      quiet: true
      body: &widgets
        metadata: {name: widgets.$ns.example.com}
        spec:
          group: $ns.example.com
          scope: Namespaced
          names: {plural: widgets, kind: Widget, listKind: Widgets, shortNames: [w], categories: [all]}
          versions:
            - name: v1
              served: true
              storage: true
              deprecated: true
              subresources: {status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}
              schema: &schema
                openAPIV3Schema:
                  type: object
                  properties:
                    spec: {type: object, properties: {size: {type: integer}, color: {type: string}}}
                    status: {type: object, properties: {size: {type: integer}}}
            - {name: v2, served: true, storage: false, schema: *schema}
            - {name: v3, served: false, storage: false, schema: *schema}
    - &established {get: customresourcedefinitions/widgets.$ns.example.com, until: InitialNamesAccepted, quiet: true}
    - {get: customresourcedefinitions/widgets.$ns.example.com, pick: [status.acceptedNames, status.conditions.*.reason]}
    - {get: /apis/$ns.example.com, settle: true}
    - {get: /apis/$ns.example.com/v1, pick: [resources.*.name, resources.*.verbs, resources.*.kind, resources.*.group]}
    - {get: apiservices/v2.$ns.example.com, until: Local, pick: [metadata.labels, spec]}
    - post: customresourcedefinitions
      quiet: true
      body:
        metadata: {name: gadgets.$ns.example.com}
        spec:
          group: $ns.example.com
          scope: Cluster
          names: {plural: gadgets, kind: Gadget, shortNames: [g, w]}
          versions: [{name: v1, served: true, storage: true, schema: *schema}]
    - get: customresourcedefinitions/gadgets.$ns.example.com
      until: NotAccepted
      pick: [status.acceptedNames, status.conditions.*.reason]
    - delete: customresourcedefinitions/widgets.$ns.example.com
      pick: [metadata.finalizers, metadata.generation, metadata.deletionGracePeriodSeconds, status.conditions.*.reason]
    - {get: customresourcedefinitions/gadgets.$ns.example.com, until: InitialNamesAccepted, pick: [status.acceptedNames]}

- case: objects in two versions
  steps:
    - {post: customresourcedefinitions, body: *widgets, quiet: true}
    - *established
    - {post: "widgets.v2.$ns.example.com", body: {metadata: {name: a}, spec: {size: 1}}, settle: true, by: maker}
    - {post: "widgets.v1.$ns.example.com", body: {metadata: {name: b}}}
    - {get: "widgets.v1.$ns.example.com?limit=1"}
    - {get: "widgets.v2.$ns.example.com", accept: metadata-list}
    - {get: "widgets.v1.$ns.example.com/a/scale"}
    - {get: "widgets.v1.$ns.example.com/a/scale", accept: table}
    - {get: "widgets.v1.$ns.example.com/b/scale"}
    - {apply: "widgets.v1.$ns.example.com/a?fieldManager=other", body: {spec: {size: 2}}}
    - {apply: "widgets.v1.$ns.example.com/a?fieldManager=other", body: {spec: {color: red}}, managedFields: true}
    - {merge: "widgets.v1.$ns.example.com/a/scale", body: {spec: {replicas: 3}}, by: scaler}
    - {get: "widgets.v2.$ns.example.com/a", managedFields: true}
    - {delete: "widgets.v2.$ns.example.com/a"}
    - {delete: "widgets.v2.$ns.example.com"}

- case: requests that are refused
  steps:
    - {post: customresourcedefinitions, body: *widgets, quiet: true}
    - *established
    - {post: "widgets.v2.$ns.example.com", body: {metadata: {name: a}}, settle: true, quiet: true}
    - {post: "widgets.v2.$ns.example.com", body: {metadata: {name: a}}}
    - {post: "widgets.v2.$ns.example.com", body: '{"metadata": {"name": "b"}}'}
    - {post: "widgets.v2.$ns.example.com", body: '{"kind": "Widget", "metadata": {"name": "b"}}'}
    - {post: "widgets.v2.$ns.example.com", body: {kind: Other, metadata: {name: b}}}
    - {post: "widgets.v2.$ns.example.com", body: {apiVersion: $ns.example.com/v1, metadata: {name: b}}}
    - {put: "widgets.v2.$ns.example.com/a", body: {spec: {size: 1}}}
    - {put: "widgets.v2.$ns.example.com/b", body: {spec: {size: 1}}}
    - {merge: "widgets.v2.$ns.example.com/a", body: {kind: Other}}
    - {merge: "widgets.v2.$ns.example.com/a", body: {kind: null}}
    - {merge: "widgets.v2.$ns.example.com/a", body: {apiVersion: $ns.example.com/v1}}
    - {strategic: "widgets.v2.$ns.example.com/a", body: {}}
    - {get: "widgets.v2.$ns.example.com/a/status"}
    - {get: "widgets.v2.$ns.example.com?fieldSelector=spec.size=1"}

- case: a quota counts objects in every version
  steps:
    - {post: customresourcedefinitions, body: *widgets, quiet: true}
    - *established
    - {post: resourcequotas, body: {metadata: {name: q}, spec: {hard: &two {count/widgets.$ns.example.com: "2"}}}, quiet: true}
    - {merge: resourcequotas/q/status, body: {status: {hard: *two, used: {count/widgets.$ns.example.com: "0"}}}, quiet: true}
    - {post: "widgets.v1.$ns.example.com", body: {metadata: {name: a}}, settle: true, quiet: true}
    - {apply: "widgets.v2.$ns.example.com/b?fieldManager=m", body: {spec: {size: 1}}, quiet: true}
    - {post: "widgets.v2.$ns.example.com", body: {metadata: {name: c}}, says: exceeded quota}
    - {merge: "widgets.v2.$ns.example.com/a", body: {spec: {size: 1}}, quiet: true}
    - {get: resourcequotas/q, pick: [status]}

- case: a condition follows the approval of a protected group
  steps:
    - post: customresourcedefinitions
      quiet: true
      body:
        metadata: {name: widgets.$ns.k8s.io, annotations: {api-approved.kubernetes.io: "https://example.com/1"}}
        spec:
          group: $ns.k8s.io
          scope: Cluster
          names: {plural: widgets, kind: Widget}
          versions: [{name: v1, served: true, storage: true, schema: *schema}]
    - {get: &protected customresourcedefinitions/widgets.$ns.k8s.io, until: InitialNamesAccepted, quiet: true}
    - {get: *protected, until: ApprovedAnnotation, quiet: true}
    - {merge: *protected, body: {metadata: {annotations: null}}}
    - {merge: *protected, body: {metadata: {annotations: {api-approved.kubernetes.io: unapproved}}}, quiet: true}
    - {get: *protected, until: UnapprovedAnnotation, quiet: true}

- case: a version drops the nulls that only another allows, and adds no default of its own
  steps:
    - post: customresourcedefinitions
      quiet: true
      body:
        metadata: {name: widgets.$ns.example.com}
        spec:
          group: $ns.example.com
          scope: Namespaced
          names: {plural: widgets, kind: Widget}
          versions:
            - name: v1
              served: true
              storage: true
              schema:
                openAPIV3Schema:
                  type: object
                  properties: {a: &nullable {type: string, nullable: true}, b: *nullable, c: *nullable, d: {type: string}}
            - name: v2
              served: true
              storage: false
              schema:
                openAPIV3Schema:
                  type: object
                  properties: {a: {type: string}, b: &defaulted {type: string, default: x}, c: *defaulted, d: *nullable}
    - *established
    - {post: "widgets.v1.$ns.example.com", body: {metadata: {name: a}, a: null, b: null}, settle: true}
    - {get: "widgets.v2.$ns.example.com/a"}
    - {post: "widgets.v2.$ns.example.com", body: {metadata: {name: b}, d: null}}
    - {get: "widgets.v1.$ns.example.com/b"}
