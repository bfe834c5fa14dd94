- case: messages, reasons and paths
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
                  x-kubernetes-validations: [{rule: self.metadata.name != 'taken'}]
                  properties:
                    short: {type: string, maxLength: 1}
                    spec:
                      type: object
                      properties:
                        case: {type: integer, default: 0}
                        tags: {type: object, maxProperties: 9, additionalProperties: {type: integer, x-kubernetes-validations: [{rule: self > 0}]}}
                        ratio: {type: number, x-kubernetes-validations: [{rule: self / 2.0 < 1.0}]}
                      x-kubernetes-validations:
                        - {rule: self.case != 1, reason: FieldValueForbidden, fieldPath: .case, message: not one}
                        - {rule: self.case != 2, reason: FieldValueRequired, fieldPath: .tags.a}
                        - {rule: self.case != 3, reason: FieldValueDuplicate}
                        - {rule: self.case != 4, messageExpression: "'not %d'.format([self.case])"}
                        - {rule: self.case != 5, messageExpression: "self.tags['a'] > 0 ? 'a' : 'b'", message: the fallback}
                        - {rule: self.case != 6 || self.ratio > 0.0, reason: FieldValueForbidden}
    - {get: widgets.$ns.example.com, until: WidgetList, quiet: true}
    - {base: widgets.$ns.example.com, body: {metadata: {name: a}, spec: {}}, quiet: true}
    - says: [not one, not 4, the fallback]
      try-create:
        - metadata.name: taken
        - spec.case: 1
        - spec.case: 2
        - spec.case: 3
        - spec.case: 4
        - spec.case: 5
        - spec.case: 6
        - spec.tags: {a: 0, b: 1}
        - spec.ratio: 1
        - spec.ratio: 2
        - {spec.case: 1, short: long}

- case: transitions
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
                  properties:
                    fixed: {type: string, maxLength: 9, x-kubernetes-validations: [{rule: self == oldSelf}]}
                    count: {type: integer, x-kubernetes-validations: [{rule: "self >= oldSelf.orValue(1)", optionalOldSelf: true}]}
                    keyed:
                      type: array
                      maxItems: 9
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [k]
                      items:
                        type: object
                        required: [k]
                        properties: {k: {type: integer}, v: {type: integer, x-kubernetes-validations: [{rule: self >= oldSelf}]}}
    - {get: widgets.$ns.example.com, until: WidgetList, quiet: true}
    - {base: widgets.$ns.example.com, body: {metadata: {name: a}, fixed: a, count: 5, keyed: [{k: 1, v: 1}, {k: 2, v: 2}]}, quiet: true}
    - try-create: [{count: 0}]
    - try-update:
        - fixed: b
        - fixed: ~
        - count: 4
        - keyed: [{k: 2, v: 2}, {k: 1, v: 1}, {k: 3, v: 0}]
        - keyed: [{k: 2, v: 1}]

- case: what was valid may stay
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
                  properties:
                    spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
    - {get: widgets.$ns.example.com, until: WidgetList, quiet: true}
    - base: widgets.$ns.example.com
      quiet: true
      body: {metadata: {name: a}, spec: {text: long, ruled: long, list: [long], keyed: [{k: 1, v: long}, {k: 2}], set: [a, a], record: {a: x}}}
    - {get: widgets.$ns.example.com/a, quiet: true}
    - json-patch: customresourcedefinitions/widgets.$ns.example.com
      quiet: true
      body:
        - op: add
          path: /spec/versions/0/schema/openAPIV3Schema/properties/spec/properties
          value:
            other: {type: integer, default: 0}
            text: &short {type: string, maxLength: 2}
            ruled: {type: string, x-kubernetes-validations: [{rule: self.size() < 3}]}
            list: {type: array, items: *short}
            set: {type: array, items: *short, x-kubernetes-list-type: set}
            record: {type: object, required: [b], properties: {a: *short, b: *short}}
            keyed:
              type: array
              items: {type: object, required: [k], properties: {k: {type: integer}, v: *short}}
              x-kubernetes-list-type: map
              x-kubernetes-list-map-keys: [k]
    - {get: widgets.$ns.example.com/a, until: '"other"', quiet: true}
    - under: spec
      try-update:
        - other: 1
        - text: longer
        - ruled: longer
        - list: [long, a]
        - keyed: [{k: 3}, {k: 1, v: long}]
        - keyed: [{k: 2, v: long}]
        - set: [b, b]
        - record.a: z

- case: status, scale and columns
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
              subresources:
                status: {}
                scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size, labelSelectorPath: .status.selector}
              additionalPrinterColumns:
                - {name: Size, type: string, jsonPath: .spec.size}
                - {name: Whole, type: integer, jsonPath: .spec.ratio, priority: 1}
                - {name: Flag, type: boolean, jsonPath: .spec.size}
                - {name: Web, type: integer, jsonPath: '.spec.ports[?(@.name=="web")].port'}
                - {name: Ports, type: string, jsonPath: .spec.ports}
                - {name: Nothing, type: string, jsonPath: .spec.nothing}
                - {name: When, type: date, jsonPath: ".spec.ports[0].name"}
                - {name: Broken, type: string, jsonPath: ".spec["}
                - {name: After, type: string, jsonPath: .spec.size}
              schema:
                openAPIV3Schema:
                  type: object
                  properties:
                    spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    status:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties: {phase: {type: string, enum: [Up]}}
                      not: {required: [never]}
    - {get: widgets.$ns.example.com, until: WidgetList, quiet: true}
    - base: widgets.$ns.example.com
      body: {metadata: {name: a}, spec: {size: 1, ratio: 2.5, nothing: null, ports: [{name: web, port: 80}]}, status: {size: 1}}
    - try-update:
        - metadata.labels: {a: b}
        - spec.size: 2
        - spec.size: -1
        - spec.size: many
        - status: {phase: Down}
    - try-status:
        - {status: {phase: Up, size: 1}, spec.size: 2, metadata.labels: {a: b}}
        - status: {phase: Down, size: 2147483648, selector: 1}
        - status: {never: 1}
    - {get: widgets.$ns.example.com/a, accept: table}
    - {merge: widgets.$ns.example.com/a/scale, body: {spec: {replicas: 3}}}
    - {get: widgets.$ns.example.com/a, managedFields: true}
    - {merge: widgets.$ns.example.com/a, body: {spec: {size: null}}, quiet: true}
    - {get: widgets.$ns.example.com/a/scale}
    - {merge: widgets.$ns.example.com/a/scale, body: {metadata: {labels: {a: b}}}}
    - {merge: widgets.$ns.example.com/a/scale, body: {spec: {replicas: -1}}}
    - {merge: widgets.$ns.example.com/a/scale, body: {spec: {replicas: 1}}}
