- case: names and versions
  steps:
    - base: customresourcedefinitions
      body: &widgets
        metadata: {name: widgets.$ns.example.com}
        spec:
          group: $ns.example.com
          scope: Namespaced
          names: {plural: widgets, kind: Widget}
          versions:
            - name: v1
              served: true
              storage: true
              schema: &schema
                openAPIV3Schema:
                  type: object
                  properties:
                    spec:
                      type: object
                      properties:
                        color: {type: string}
                        size: {type: integer}
                        ratio: {type: number}
                        tags: {type: object, additionalProperties: {type: string}}
    - try-create:
        - metadata.name: other.$ns.example.com
        - metadata.generateName: widgets-
        - metadata.finalizers: [bare]
        - status: {storedVersions: [v9], acceptedNames: {plural: A}}
        - {metadata.name: widgets.$ns.k8s.io, spec.group: $ns.k8s.io}
        - {metadata.name: widgets.$ns.k8s.io, spec.group: $ns.k8s.io, metadata.annotations: {api-approved.kubernetes.io: soon}}
        - {metadata.name: widgets.$ns.k8s.io, spec.group: $ns.k8s.io, metadata.annotations: {api-approved.kubernetes.io: /a}}
        - {metadata.name: widgets.$ns.k8s.io, spec.group: $ns.k8s.io, metadata.annotations: {api-approved.kubernetes.io: unapproved yet}}
        - {metadata.name: widgets.$ns.kubernetes.io, spec.group: $ns.kubernetes.io, metadata.annotations: {api-approved.kubernetes.io: "https://example.com/1"}}
        - {metadata.name: widgets.$ns.x-k8s.io, spec.group: $ns.x-k8s.io}
    - under: spec
      try-create:
        - group: ~
        - group: dotless
        - scope: ~
        - scope: Global
        - names: {}
        - names.kind: A_b
        - names.listKind: Widget
        - {names.singular: A, names.shortNames: [w, W], names.categories: [a.b]}
        - preserveUnknownFields: true
        - versions: []
        - versions.0.name: V1
        - versions.0.storage: false
        - versions.0.schema: ~
        - versions.0.schema: {}
        - versions.1: {name: v1, schema: *schema}
        - versions.1: {name: v2, storage: true, schema: *schema}
        - versions.1: {name: v2}
        - versions.1: {name: v2, schema: {openAPIV3Schema: {type: string}}}
        - versions.0.deprecationWarning: old
        - {versions.0.deprecated: true, versions.0.deprecationWarning: ""}
        - {versions.0.deprecated: true, versions.0.deprecationWarning: "a\nb"}
        - {versions.0.deprecated: true, versions.0.deprecationWarning: "${257*a}"}
        - versions.1: {name: v2, schema: *schema, subresources: {scale: {}}, additionalPrinterColumns: [{}], selectableFields: [{}]}
    - under: spec.versions.0
      try-create:
        - subresources: {scale: {}}
        - subresources: {scale: {specReplicasPath: .status.a, statusReplicasPath: status.a, labelSelectorPath: .a}}
        - subresources: {status: {}, scale: {specReplicasPath: .spec.a, statusReplicasPath: .status.a, labelSelectorPath: .spec.b}}
        - {subresources: {status: {}}, schema.openAPIV3Schema.maxProperties: 9}
        - {subresources: {status: {}}, schema.openAPIV3Schema.type: string}
        - additionalPrinterColumns: [{}]
        - additionalPrinterColumns: [{name: A, type: text, format: uri, jsonPath: a}]
        - additionalPrinterColumns: [{name: A, type: date, jsonPath: ".a["}]
        - selectableFields: [{jsonPath: .spec.color}, {jsonPath: .spec.size}, {jsonPath: .spec.tags.a}]
        - selectableFields: [{jsonPath: .spec.color}, {jsonPath: .spec.color}, {jsonPath: ""}]
        - selectableFields: [{jsonPath: .spec.ratio}, {jsonPath: .spec.other}, {jsonPath: spec}, {jsonPath: ".spec['size']"}]
        - selectableFields:
            [{jsonPath: .spec.tags.a}, {jsonPath: .spec.tags.b}, {jsonPath: .spec.tags.c}, {jsonPath: .spec.tags.d},
             {jsonPath: .spec.tags.e}, {jsonPath: .spec.tags.f}, {jsonPath: .spec.tags.g}, {jsonPath: .spec.tags.h},
             {jsonPath: .spec.tags.i}]
    - under: spec
      try-create:
        - conversion: {}
        - conversion: {strategy: Other}
        - conversion: {strategy: None, webhook: {}}
        - conversion: {strategy: None, webhook: {conversionReviewVersions: [v1], clientConfig: {}}}
        - conversion: {strategy: Webhook}
        - conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v2, v2, V], clientConfig: {}}}
        - conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "http://127.0.0.1"}}}
        - conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: a, port: 0, path: a}}}}
        - conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: a, namespace: b}, caBundle: Cg==}}}

- case: updates
  steps:
    - {post: customresourcedefinitions, body: *widgets, quiet: true}
    - {get: customresourcedefinitions/widgets.$ns.example.com, until: InitialNamesAccepted, quiet: true}
    - {merge: &dry "customresourcedefinitions/widgets.$ns.example.com?dryRun=All", body: {spec: {scope: Cluster, names: {kind: Other}}}}
    - {merge: *dry, body: {spec: {group: other.example.com, names: {plural: others}}}}
    - {merge: *dry, body: {spec: {names: {shortNames: [w]}}}, pick: [metadata.generation]}
    - {merge: *dry, body: {metadata: {labels: {a: b}}, status: {storedVersions: [v9]}}, pick: [metadata.generation, status.storedVersions]}
    - {merge: *dry, body: {spec: {versions: [{name: v2, storage: true, schema: *schema}]}}}
    - {merge: *dry, body: {spec: {versions: [{name: v1, schema: *schema}, {name: v2, storage: true, schema: *schema}]}}, pick: [status.storedVersions]}
    - merge: *dry
      body: {spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1:1", caBundle: Cg==}}}}}
    - {merge: "customresourcedefinitions/widgets.$ns.example.com/status?dryRun=All", body: {status: {acceptedNames: {plural: A}}}}
    - merge: customresourcedefinitions/widgets.$ns.example.com/status?dryRun=All
      body: {metadata: {labels: {a: b}}, spec: {scope: Cluster}, status: {storedVersions: [v9]}}
      pick: [metadata.labels, spec.scope, status.storedVersions]
