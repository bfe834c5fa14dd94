- case: rules
  steps:
    - {base: volumeattributesclasses, body: {metadata: {name: $ns}, driverName: a, parameters: {a: b}}}
    - try-create: [{driverName: ~, parameters: ~}, {driverName: a b, parameters: {"": a}}, {parameters.a: ""}]
    - try-update: {driverName: b, parameters.a: c}
    - {get: volumeattributesclasses/$ns, accept: table}
