- case: keywords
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
                    integer: {type: integer, minimum: 1, maximum: 10, exclusiveMaximum: true, multipleOf: 3}
                    number: {type: number, minimum: 0.5, exclusiveMinimum: true, maximum: 2.5}
                    tenths: {type: number, multipleOf: 0.1}
                    text: {type: string, minLength: 2, maxLength: 3, pattern: '^\w+$'}
                    choice: {type: string, nullable: true, enum: [a, b, null]}
                    either: {x-kubernetes-int-or-string: true, maximum: 5, pattern: '%$'}
                    list: {type: array, minItems: 1, maxItems: 2, items: &text {type: string}}
                    map: {type: object, minProperties: 1, maxProperties: 2, additionalProperties: {type: integer}}
                    closed: {type: object, additionalProperties: false}
                    record: {type: object, required: [a], properties: {a: *text}}
                    one:
                      type: object
                      properties: {a: *text, b: *text}
                      oneOf: [{required: [a]}, {required: [b], properties: {b: {minLength: 2}}}]
                    any: {type: string, anyOf: [{format: ipv4}, {format: ipv6}]}
                    all: {type: integer, allOf: [{minimum: 1}, {maximum: 3}], not: {enum: [2]}}
                    set: {type: array, items: *text, x-kubernetes-list-type: set}
                    keyed:
                      type: array
                      items: {type: object, required: [k], properties: {k: *text, l: {type: integer, default: 1}}}
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [k, l]
                    embedded: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
    - {get: widgets.$ns.example.com, until: WidgetList, quiet: true}
    - {base: widgets.$ns.example.com, body: {metadata: {name: a}}}
    - try-create:
        - {integer: 9, number: 2.5, tenths: 0.3, text: ab, choice: a, either: 5, list: [""], map: {a: 0}, closed: {}}
        - {integer: "3", number: true, text: 1, either: 1.5, list: {a: 1}, map: [], record: a}
        - {integer: 0, number: 0.25, tenths: 0.35, text: a, choice: c, either: 6, list: [], map: {}}
        - {integer: 12, number: 2.75, text: abcd, either: "5", list: [a, b, c], map: {a: 1, b: 2, c: x}}
        - {integer: 4, text: éé, list: [null], closed: {a: 1}, record: {}}
        - integer: 3.5
        - one: {a: x}
        - one: {}
        - one: {b: x}
        - one: {a: x, b: xx}
        - any: "::1"
        - any: other
        - all: 0
        - all: 2
        - set: [a, b, a, a, b]
        - keyed: [{k: a}, {k: a, l: 2}, {k: a, l: 1}]
        - keyed: [a]
        - embedded: {apiVersion: v1, kind: A, metadata: {namespace: a, unknown: 1, labels: {}}, other: 1}
        - embedded: {metadata: {name: a/b, namespace: A, labels: {a: "!"}}}
        - embedded: {apiVersion: a/b/c, kind: a b}
        - embedded: {apiVersion: v1, kind: 1}
        - embedded: {apiVersion: v1, kind: A, metadata: {name: 1}}
        - metadata.finalizers: [bare, example.com/a]
    - {post: "widgets.$ns.example.com?dryRun=All", body: {metadata: {name: a}, choice: null}}

- case: formats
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
                    date-time: {type: array, items: {type: string, format: date-time}}
                    date: {type: array, items: {type: string, format: date}}
                    duration: {type: array, items: {type: string, format: duration}}
                    byte: {type: array, items: {type: string, format: byte}}
                    uri: {type: array, items: {type: string, format: uri}}
                    email: {type: array, items: {type: string, format: email}}
                    hostname: {type: array, items: {type: string, format: hostname}}
                    ipv4: {type: array, items: {type: string, format: ipv4}}
                    ipv6: {type: array, items: {type: string, format: ipv6}}
                    cidr: {type: array, items: {type: string, format: cidr}}
                    mac: {type: array, items: {type: string, format: mac}}
                    uuid: {type: array, items: {type: string, format: uuid}}
                    uuid4: {type: array, items: {type: string, format: uuid4}}
                    isbn: {type: array, items: {type: string, format: isbn}}
                    creditcard: {type: array, items: {type: string, format: creditcard}}
                    ssn: {type: array, items: {type: string, format: ssn}}
                    hexcolor: {type: array, items: {type: string, format: hexcolor}}
                    rgbcolor: {type: array, items: {type: string, format: rgbcolor}}
                    bsonobjectid: {type: array, items: {type: string, format: bsonobjectid}}
                    k8s-short-name: {type: array, items: {type: string, format: k8s-short-name}}
                    k8s-long-name: {type: array, items: {type: string, format: k8s-long-name}}
    - {get: widgets.$ns.example.com, until: WidgetList, quiet: true}
    - {base: widgets.$ns.example.com, body: {metadata: {name: a}}, quiet: true}
    - try-create:
        - date-time: ["2020-02-29T23:59:59.5+01:00", "2020-01-01t00:00:00z", "2020-01-01", "2020-01-01T24:00:00Z", "2020-01-01T00:00:00"]
        - date: ["2020-02-29", "2021-02-29", "2020-1-1"]
        - duration: ["1h30m", "3 days", "1w", "soon", "5"]
        - byte: ["YQ==", "YWJj", "", "YQ", "a-_b"]
        - uri: ["https://a/b", "/a", "a", ""]
        - email: ["a.b@c", "A B <a@b.c>", "a", "a..b@c", "a b@c"]
        - hostname: ["a", "a.example.com", "ü.example", "-a", "ab-c", "a.b", "a.com.", "10.0.0.1"]
        - ipv4: ["1.2.3.4", "01.2.3.4", "::ffff:1.2.3.4", "::1", "1.2.3"]
        - ipv6: ["::1", "::ffff:1.2.3.4", "1.2.3.4", "fe80::1%a"]
        - cidr: ["10.0.0.1/8", "::/0", "10.0.0.0", "10.0.0.0/33"]
        - mac: ["00:11:22:aa:BB:cc", "0011.2233.4455", "00:11:22:33:44", "001122334455"]
        - uuid: ["0123456789ABCDEF0123456789abcdef", "0123"]
        - uuid4: ["00000000-0000-4000-8000-000000000000", "00000000-0000-4000-0000-000000000000"]
        - isbn: ["0-8044-2957-X", "978-0321751041", "0321751044"]
        - creditcard: ["4111 1111 1111 1111", "4111 1111 1111 1112"]
        - ssn: ["123-45-6789", "123456789"]
        - hexcolor: ["#fff", "A0B1C2", "#ffff"]
        - rgbcolor: ["rgb(0, 10,255)", "rgb(0,0,256)", "rgb(00,0,0)"]
        - bsonobjectid: ["0123456789abcdef01234567", "0123"]
        - k8s-short-name: ["a-1", "a.b"]
        - k8s-long-name: ["a.b", "A"]

- case: pruning, nulls and defaults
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
                    spec:
                      type: object
                      properties:
                        plain: {type: string}
                        nullable: {type: string, nullable: true, default: d}
                        defaulted: {type: object, default: {}, properties: {inner: {type: integer, default: 1}}}
                        items: {type: array, items: {type: string, default: d}}
                        values: {type: object, additionalProperties: {type: string}}
                        anything: {type: object, additionalProperties: true}
                        kept: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {pruned: {type: object, properties: {b: {type: string}}}}}
                        keptItems: {type: array, x-kubernetes-preserve-unknown-fields: true, items: {type: object}}
    - {get: widgets.$ns.example.com, until: WidgetList, quiet: true}
    - {post: &dry "widgets.$ns.example.com?dryRun=All", body: {metadata: {name: a}}}
    - {post: *dry, body: {metadata: {name: a}, spec: {}, other: 1}}
    - {post: *dry, body: {metadata: {name: a}, spec: {plain: null, nullable: null, defaulted: null, items: [null, ""], values: {a: null}}}}
    - {post: *dry, body: {metadata: {name: a}, spec: {anything: {a: 1, b: {c: 1}}, kept: {a: {b: null}, pruned: {a: 1}}, keptItems: [{a: 1}]}}}
    - {post: "widgets.$ns.example.com?dryRun=All&fieldValidation=Strict", body: {metadata: {name: a}, spec: {other: 1}}, says: unknown field}
    - {apply: "widgets.$ns.example.com/a?dryRun=All&fieldManager=m", body: {metadata: {name: a}, spec: {kept: {a: {b: [1]}, pruned: {a: 1}}, values: {a: b}}}, managedFields: true}

- case: a null that is applied is judged, not dropped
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
                    spec:
                      type: object
                      required: [any]
                      properties:
                        any: {x-kubernetes-preserve-unknown-fields: true}
                        plain: *text
                        nullable: {type: string, nullable: true}
                        defaulted: {type: string, default: d}
                        either: {x-kubernetes-int-or-string: true}
                        values: {type: object, additionalProperties: *text}
                        items: {type: array, items: {type: object, properties: {a: *text}}}
    - {get: customresourcedefinitions/widgets.$ns.example.com, until: InitialNamesAccepted, quiet: true}
    - {post: "widgets.$ns.example.com", body: {metadata: {name: a}, spec: {any: null}}, settle: true}
    - {apply: &applied "widgets.$ns.example.com/a?fieldManager=m", body: {spec: {any: null, nullable: null, defaulted: null}}}
    - {apply: *applied, body: {spec: {any: 1, plain: null, either: null, values: {a: null}, items: [{a: null}]}}}
    - {apply: *applied, body: {spec: null}}
    - {merge: "widgets.$ns.example.com/a", body: {spec: {any: 1, items: [{a: null}]}}}
