# A definition with each keyword that OpenAPI publishes.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gauges.dials.example.com}
spec:
  group: dials.example.com
  names: {kind: Gauge, plural: gauges}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}, scale: {specReplicasPath: .spec.count, statusReplicasPath: .status.count}}
      selectableFields: [{jsonPath: .spec.unit}]
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              title: Settings
              description: What the gauge shows.
              required: [unit]
              x-kubernetes-validations: [{rule: self.unit != 'none', message: "a \"unit\" is needed,\tsuch as °C 🌡"}]
              properties:
                unit: {type: string, default: bar, enum: [bar, "yes", "1", "a: b"]}
                label: {type: string, format: hostname, pattern: '^\w+$', minLength: 1, maxLength: 9, nullable: true}
                count: {type: integer, default: 2, minimum: 1, maximum: 9, exclusiveMaximum: true}
                step: {type: number, multipleOf: 0.5, minimum: -1.5, exclusiveMinimum: true}
                lit: {type: boolean, default: true}
                port: {x-kubernetes-int-or-string: true}
                marks: {type: array, items: {type: string}, minItems: 1, maxItems: 9, x-kubernetes-list-type: set}
                gaps: {type: array, items: {type: string}, nullable: true}
                notes: {type: object, additionalProperties: {type: string}, minProperties: 1, maxProperties: 9}
                extras: {type: object, additionalProperties: true}
                template: {type: object, x-kubernetes-embedded-resource: true, properties: {spec: {type: object}}}
                source:
                  type: object
                  properties: {file: {type: string}, url: {type: string}}
                  oneOf: [{required: [file]}, {required: [url]}]
                  allOf: [{not: {required: [file, url]}}]
