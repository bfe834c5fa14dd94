- case: rules
  steps:
    - {base: controllerrevisions, body: {metadata: {name: a}, revision: 1, data: {a: b}}}
    - try-create: [{revision: -1}, {data: ~}, {data: [a]}, {data: a}, {data: {}}]
    - try-update: [{revision: 2}, {data.a: c}]
    - {get: controllerrevisions/a, accept: table}
    - edit: controllerrevisions/a
      body: {metadata.ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: d, uid: d, controller: true}]}
      accept: table
      pick: rows
