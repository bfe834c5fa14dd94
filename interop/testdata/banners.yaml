# What installs the banner operator. The test fills in the address and certificate of its webhooks.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: banners.signs.example.com}
spec:
  group: signs.example.com
  names: {kind: Banner, plural: banners}
  scope: Namespaced
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig: {url: "${URL}/convert", caBundle: "${CA}"}
  # v1 is stored and the operator speaks v2, so all that it reads, watches and writes is converted.
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: {type: string}
                color: {type: string}
            status: &status
              type: object
              properties:
                phase: {type: string}
                observedGeneration: {type: integer}
    - name: v2
      served: true
      storage: false
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                width: {type: integer}
                height: {type: integer}
                color: {type: string}
            status: *status
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: banners}
webhooks:
  - name: default.signs.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 30
    clientConfig: {url: "${URL}/mutate-signs-example-com-v2-banner", caBundle: "${CA}"}
    # Not on updates, where the reconciler's own could make up for a default that was lost.
    rules: [{apiGroups: [signs.example.com], apiVersions: [v2], resources: [banners], operations: [CREATE]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: banners}
webhooks:
  - name: validate.signs.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 30
    clientConfig: {url: "${URL}/validate-signs-example-com-v2-banner", caBundle: "${CA}"}
    rules: [{apiGroups: [signs.example.com], apiVersions: [v2], resources: [banners], operations: [CREATE, UPDATE, DELETE]}]
---
# The operator may not delete ConfigMaps: only the garbage collector can have removed one.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: banner-operator}
rules:
  - {apiGroups: [signs.example.com], resources: [banners, banners/status], verbs: [list, watch, update]}
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: banner-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: banner-operator}
subjects: [{kind: User, name: banner-operator}]
