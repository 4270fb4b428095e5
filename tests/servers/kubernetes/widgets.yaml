# The widget comes first on purpose: its namespace and its definition must be made before it.
apiVersion: example.test/v1
kind: Widget
metadata: {name: first, namespace: workshop}
spec: {size: {{ size }}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.test}
spec:
  group: example.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: v1
kind: Namespace
metadata: {name: workshop}
