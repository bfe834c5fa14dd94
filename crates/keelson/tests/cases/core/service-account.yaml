- case: rules
  steps:
    - {base: serviceaccounts, body: {metadata: {name: a}, secrets: [{name: s, namespace: other, kind: Secret}]}}
    - try-create:
        - metadata.name: A
        - imagePullSecrets: [{}]
        - metadata.annotations: &enforce {kubernetes.io/enforce-mountable-secrets: "true"}
    - try-update: [{metadata.annotations: *enforce}, {secrets.1: {name: A, uid: a}}]
    - {get: serviceaccounts/a, accept: table}

- case: tokens
  steps:
    - {post: secrets, body: {metadata: {name: s}}, quiet: true}
    - {post: serviceaccounts/default/token, body: {}}
    - {post: serviceaccounts/absent/token, body: {}}
    - {post: serviceaccounts/default/token, body: {metadata: {name: other}}}
    - {post: serviceaccounts/default/token, body: {spec: {expirationSeconds: 599}}}
    - {post: serviceaccounts/default/token, body: {spec: {expirationSeconds: 4294967297}}}
    - {post: serviceaccounts/default/token, body: {spec: {boundObjectRef: {apiVersion: v1, kind: ConfigMap, name: s}}}}
    - {post: serviceaccounts/default/token, body: {spec: {boundObjectRef: {apiVersion: v1, kind: Pod, name: absent}}}}
    - {post: serviceaccounts/default/token, body: {spec: {boundObjectRef: {apiVersion: v1, kind: Secret, name: s, uid: other}}}}
    - post: serviceaccounts/default/token
      body: {spec: {audiences: [one, two], boundObjectRef: {apiVersion: v1, kind: Secret, name: s}}}
      save: bound
    - {post: tokenreviews, body: {spec: {token: "${bound.status.token}", audiences: [two, three]}}}
    - {post: tokenreviews, body: {spec: {token: "${bound.status.token}"}}}
    - {get: secrets, token: "${bound.status.token}"}
