# An object, before the Namespace and the definition that it needs.
apiVersion: example.com/v1
kind: Widget
metadata: {name: first, namespace: shop, labels: {rank: one}}
spec: {colour: red}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions:
  - name: v1
    served: true
    storage: true
    selectableFields: [{jsonPath: .spec.colour}]
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-validations: [{rule: self.size < 10, message: it is too large}]
            properties:
              colour: {type: string}
              size: {type: integer, default: 1}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
