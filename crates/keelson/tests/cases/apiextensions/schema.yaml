- case: the root
  steps:
    - base: customresourcedefinitions
      quiet: true
      body: &widgets
        metadata: {name: widgets.$ns.example.com}
        spec:
          group: $ns.example.com
          scope: Namespaced
          names: {plural: widgets, kind: Widget}
          versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {a: &text {type: string}}}}}]
    - under: spec.versions.0.schema.openAPIV3Schema
      try-create:
        - type: ~
        - type: array
        - nullable: true
        - {properties: ~, additionalProperties: *text}
        - default: {}
        - properties.kind: {type: integer}
        - properties.kind: {type: string, default: Widget}
        - properties.metadata: {type: object, description: a}
        - properties.metadata: {type: object, properties: {name: {type: string, maxLength: 9}}}
        - properties.metadata: {type: object, properties: {name: {type: string, default: a}}}
        - properties.metadata: {type: object, properties: {labels: {type: object}}}
        - properties.metadata: {type: object, properties: {}}
        - properties.metadata: {type: object, required: []}
        - properties.metadata: {type: object, x-kubernetes-list-map-keys: []}
        - properties.metadata: {type: object, x-kubernetes-validations: []}
        - properties.a: {x-kubernetes-int-or-string: true, anyOf: [{type: integer, properties: {}}, {type: string}]}
        - properties.a: {x-kubernetes-int-or-string: true, anyOf: [{type: integer, required: []}, {type: string}]}
        - x-kubernetes-list-map-keys: [k]
        - anyOf: [{properties: {b: {minLength: 1}, a: {items: {}}}}]
        - not: {properties: {metadata: {}}}
        - x-kubernetes-validations: [{rule: "self.metadata.name != self.kind"}]
        - x-kubernetes-validations: [{rule: "has(self.metadata.labels)"}]

- case: structure
  steps:
    - {base: customresourcedefinitions, body: *widgets, quiet: true}
    - under: &properties spec.versions.0.schema.openAPIV3Schema.properties
      try-create:
        - a: {}
        - a: {type: text}
        - a: {type: "null"}
        - a: {type: array}
        - a: {type: array, items: {}}
        - a: {type: array, items: [*text]}
        - a: {type: array, items: *text, uniqueItems: true}
        - a: {type: array, items: *text, additionalItems: false}
        - a: {type: string, id: a}
        - a: {type: object, dependencies: {}, definitions: {}, required: []}
        - a: {x-kubernetes-int-or-string: true, anyOf: [{type: integer, required: []}, *text]}
        - a: {type: string, $schema: a}
        - a: {$ref: "#/a"}
        - a: {type: object, patternProperties: {a: *text}, definitions: {a: *text}, dependencies: {a: [b]}}
        - a: {type: object, properties: {b: *text}, additionalProperties: true}
        - a: {type: object, properties: {b: *text}, additionalProperties: false}
        - a: {type: object, additionalProperties: {}}
        - a: {x-kubernetes-preserve-unknown-fields: true}
        - a: {type: object, x-kubernetes-preserve-unknown-fields: false}
        - a: {x-kubernetes-int-or-string: true, x-kubernetes-preserve-unknown-fields: true}
        - a: {x-kubernetes-int-or-string: true, anyOf: &either [{type: integer}, *text]}
        - a: {x-kubernetes-int-or-string: true, allOf: [{anyOf: *either}, {maxLength: 3}]}
        - a: {x-kubernetes-int-or-string: true, anyOf: [*text, {type: integer}]}
        - a: {x-kubernetes-int-or-string: true, oneOf: *either}
        - a: {type: string, not: {description: a, title: a, nullable: true, default: a, additionalProperties: true}}
        - a: {type: string, allOf: [{x-kubernetes-validations: [{rule: "true"}]}, {pattern: "("}]}
        - a: {type: object, oneOf: [{properties: {undeclared: {minLength: 1}}}]}
        - a: {type: string, pattern: '(a)\1'}
        - a: {type: string, format: colour}
        - a: {type: integer, format: colour}
        - a: {x-kubernetes-embedded-resource: true}
        - a: {type: object, x-kubernetes-embedded-resource: true, additionalProperties: *text}
        - a: {type: object, x-kubernetes-embedded-resource: true, properties: {kind: {type: integer}, metadata: *text}}

- case: lists and maps
  steps:
    - {base: customresourcedefinitions, body: *widgets, quiet: true}
    - under: *properties
      try-create:
        - a: {type: string, x-kubernetes-map-type: other, x-kubernetes-list-type: other}
        - a: {type: array, items: *text, x-kubernetes-list-map-keys: [k]}
        - a: {type: array, items: *text, x-kubernetes-list-map-keys: [k], x-kubernetes-list-type: set}
        - a: {type: array, items: {type: object}, x-kubernetes-list-type: set}
        - a: {type: array, items: {type: object, x-kubernetes-map-type: atomic}, x-kubernetes-list-type: set}
        - a: {type: array, items: {type: array, items: *text, x-kubernetes-list-type: set, nullable: true}, x-kubernetes-list-type: set}
        - a: {type: array, x-kubernetes-list-type: map}
        - a: {type: array, items: true, x-kubernetes-list-type: map}
        - a: {type: array, items: *text, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [k]}
        - a:
            type: array
            items: {type: object, required: [k], properties: {k: {type: object}, l: {type: string, nullable: true}}}
            x-kubernetes-list-type: map
            x-kubernetes-list-map-keys: [k, l, m]

- case: defaults
  steps:
    - {base: customresourcedefinitions, body: *widgets, quiet: true}
    - under: *properties
      try-create:
        - a: {type: string, default: 1}
        - a: {type: string, default: b, enum: [a], minLength: 2}
        - a: {type: string, default: b, oneOf: [{enum: [a]}, {enum: [c]}]}
        - a: {type: object, default: {b: 1}}
        - a: {type: object, default: {b: 1}, x-kubernetes-preserve-unknown-fields: true}
        - a: {type: object, default: {}, required: [b], properties: {b: {type: string, default: c}}}
        - a: {type: array, default: [a, 1], items: *text}
        - a: {type: object, additionalProperties: {type: string, default: 1}}
        - a: {type: object, default: {kind: A}, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
        - a: {type: object, x-kubernetes-embedded-resource: true, properties: {kind: {type: string, default: "a b"}}}
        - a:
            type: object
            x-kubernetes-embedded-resource: true
            properties: {metadata: {type: object, properties: {name: {type: string, default: a/b}, labels: {type: object, default: {a: b}}}}}
        - a: {type: integer, default: 0, x-kubernetes-validations: [{rule: self > 0}]}
        - a: {type: integer, default: 0, x-kubernetes-validations: [{rule: self > oldSelf}]}
        - a: {type: integer, default: 0, x-kubernetes-validations: [{rule: oldSelf.hasValue(), optionalOldSelf: true}]}

- case: rules
  steps:
    - {base: customresourcedefinitions, body: *widgets, quiet: true}
    - under: spec.versions.0.schema.openAPIV3Schema.properties.a
      try-create:
        - x-kubernetes-validations: [{rule: " "}, {rule: "true", message: " "}, {rule: "true ||\nfalse"}, {rule: "true", message: "a\nb"}]
        - x-kubernetes-validations: [{rule: "true", reason: Other, messageExpression: " ", fieldPath: .a}]
        - x-kubernetes-validations: [{rule: "self =="}, {rule: self}, {rule: self > 1}, {rule: dyn(true)}]
        - x-kubernetes-validations: [{rule: "true", messageExpression: "1"}, {rule: "true", messageExpression: other}]
        - x-kubernetes-validations: [{rule: "true", optionalOldSelf: false}, {rule: self == oldSelf, optionalOldSelf: true}]
        - {type: ~, x-kubernetes-preserve-unknown-fields: true, x-kubernetes-validations: [{rule: "true"}]}
        - {type: object, properties: &typeless {b: {x-kubernetes-preserve-unknown-fields: true, properties: {c: {type: string, x-kubernetes-validations: [{rule: "true"}]}}}}}
        - {type: object, properties: *typeless, x-kubernetes-validations: [{rule: "true"}]}
        - {type: array, items: &fixed {type: integer, x-kubernetes-validations: [{rule: self == oldSelf}]}}
        - {type: object, x-kubernetes-map-type: atomic, properties: {b: *fixed}}
        - {type: object, x-kubernetes-map-type: other, properties: {b: *fixed}}
        - {type: object, x-kubernetes-map-type: other, additionalProperties: *fixed}
        - type: object
          properties: {b.c: {type: object, additionalProperties: *text}}
          x-kubernetes-validations: [{rule: "true", fieldPath: "['b.c'].d"}, {rule: "true", fieldPath: .b.c}, {rule: "true", fieldPath: "[0]"}]

- case: the cost of rules
  steps:
    - {base: customresourcedefinitions, body: *widgets, quiet: true}
    - under: *properties
      try-create:
        - a: {type: array, items: *text, x-kubernetes-validations: &each [{rule: "self.all(x, x.contains('abc'))"}]}
        - a: {type: array, maxItems: 30, items: *text, x-kubernetes-validations: *each}
        - a: {type: array, maxItems: 40, items: *text, x-kubernetes-validations: *each}
        - a: {type: array, items: {type: string, enum: [a, bc]}, x-kubernetes-validations: *each}
        - a: {type: array, maxItems: 31, items: &searched {type: string, x-kubernetes-validations: [{rule: "self.contains('abc')"}]}}
        - a: {type: array, maxItems: 32, items: *searched}
        - a: {type: object, maxProperties: 31, additionalProperties: *searched}
        - a: {type: object, additionalProperties: *searched}
        - a: {type: array, items: {type: integer, x-kubernetes-validations: [{rule: self > 0}]}}
        - a: {type: array, items: {type: integer, x-kubernetes-validations: [{rule: self > 0 && self < 9 && self != 5 && self != 6}]}}
        - a: {type: string, x-kubernetes-validations: [{rule: "true", messageExpression: "self.contains(self) ? 'a' : 'b'"}]}
