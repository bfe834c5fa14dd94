- case: JSON patch
  steps:
    - {post: configmaps, body: {metadata: {name: a}, data: {k: v}}, quiet: true}
    - {json-patch: configmaps/a, body: [{op: copy, from: /data/k, path: /data/l}, {op: remove, path: /data/k}]}
    - {json-patch: configmaps/a, body: [{op: add, path: /metadata/labels, value: {a.io/b: c}}]}
    - {json-patch: configmaps/a, body: [{op: move, from: /metadata/labels/a.io~1b, path: /data/m}]}
    - {json-patch: configmaps/a, body: []}
    - {json-patch: configmaps/a, body: [{op: remove, path: /data/absent}]}
    - {json-patch: configmaps/a, body: [{op: replace, path: /metadata/name, value: b}]}
    - {json-patch: configmaps/b, body: []}

- case: merge patch
  steps:
    - {post: configmaps, body: {metadata: {name: a, finalizers: [a.io/one]}, data: {k: v, l: w}}, quiet: true}
    - {merge: configmaps/a, body: {metadata: {finalizers: [a.io/two]}, data: {k: ~, m: x}}}
    - {merge: configmaps/a, body: {metadata: {resourceVersion: "1"}}}
    - {merge: configmaps/a, body: {data: {k: 1}}}
    - {merge: configmaps/a, body: {date: {}}}
    - {merge: configmaps/a, body: "{"}

- case: strategic merge patch
  steps:
    - post: podtemplates
      body: {metadata: {name: a}, template: {spec: {containers: [{name: a, image: a, args: [x]}, {name: b, image: b}]}}}
      quiet: true
    - strategic: podtemplates/a
      body: {template: {spec: {containers: [{name: c, image: c}, {name: a, args: [z]}]}}}
      pick: &containers [template.spec.containers.*.name, template.spec.containers.*.args]
    - strategic: podtemplates/a
      body: {template: {spec: {$setElementOrder/containers: [{name: b}, {name: a}, {name: c}]}}}
      pick: *containers
    - {strategic: podtemplates/a, body: {template: {spec: {containers: [{name: b, $patch: delete}]}}}, pick: *containers}
    - strategic: podtemplates/a
      body: {template: {spec: {containers: [{$patch: replace}, {name: d, image: d}]}}}
      pick: *containers
    - {strategic: podtemplates/a, body: {metadata: {finalizers: [a.io/one]}}, pick: metadata.finalizers}
    - {strategic: podtemplates/a, body: {metadata: {finalizers: [a.io/two]}}, pick: metadata.finalizers}
    - strategic: podtemplates/a
      body: {metadata: {$deleteFromPrimitiveList/finalizers: [a.io/one]}}
      pick: metadata.finalizers
