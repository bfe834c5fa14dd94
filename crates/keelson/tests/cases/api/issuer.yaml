- case: issuer discovery
  steps:
    - get: /.well-known/openid-configuration
      show: [content-type, cache-control]
      pick: [issuer, response_types_supported, subject_types_supported]
    - {get: /openid/v1/jwks, show: [content-type, cache-control], pick: keys.*.use}
    - {get: /openid/v1/jwks/, accept: application/jwk-set+json, quiet: true}
    - {get: /openid/v1/jwks, accept: text/plain}
    - {post: /openid/v1/jwks, body: "{}"}
    - {get: /openid/v1/jwks, as: ada}
    - {get: /openid/v1/jwks, as: "system:serviceaccount:$ns:default", quiet: true}

- case: legacy tokens are tracked
  steps:
    - {get: /api/v1/namespaces/kube-system/configmaps/kube-apiserver-legacy-service-account-token-tracking, quiet: true}
