# The awkward forms that other people's CRDs take.
apiVersion: v1
kind: Namespace
metadata:
  name: widgets
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.parts.example
spec:
  group: parts.example
  scope: Namespaced
  names: { kind: Widget, plural: widgets }
  versions:
    - name: v1alpha1
      served: false
      storage: false
      schema:
        openAPIV3Schema: { type: object }
    - name: v1beta1
      served: true
      storage: false
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                colour: { type: string }
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      schema:
        openAPIV3Schema:
          type: object
          description: |-
            A widget.
            It has two lines.
          required: [spec]
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata:
              type: object
              properties:
                name: { type: string, maxLength: 12 }
            spec:
              type: object
              required: [size]
              properties:
                size: { type: string, enum: [small, large], description: How large it is. }
                replicas: { type: integer, default: 2, minimum: 0, exclusiveMinimum: true }
                serial: { type: integer, format: int64, default: 9007199254740993, maximum: 9223372036854774784 }
                step: { type: integer, multipleOf: 5, maximum: 20, exclusiveMaximum: true }
                ratio: { type: number, multipleOf: 0.1 }
                small: { type: integer, format: int32 }
                port:
                  anyOf: [{ type: integer }, { type: string }]
                  x-kubernetes-int-or-string: true
                note: { type: string, nullable: true, not: { enum: [secret] } }
                code: { type: string, allOf: [{ minLength: 2 }, { pattern: "^[A-Z]+$" }] }
                retry:
                  type: object
                  default: {}
                  properties:
                    limit: { type: integer, default: 3 }
                source:
                  type: object
                  oneOf: [{ required: [git] }, { required: [image] }]
                  properties:
                    git: { type: string }
                    image: { type: string }
                labels: { type: object, additionalProperties: { type: string }, minProperties: 1, maxProperties: 2 }
                open: { type: object, additionalProperties: true }
                shut: { type: object, additionalProperties: false }
                marker: { type: object }
                anything: { x-kubernetes-preserve-unknown-fields: true }
                values:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    debug: { type: boolean }
                template:
                  type: object
                  x-kubernetes-embedded-resource: true
                  x-kubernetes-preserve-unknown-fields: true
                sidecars:
                  type: array
                  items:
                    type: object
                    x-kubernetes-embedded-resource: true
                    properties:
                      image: { type: string }
                window:
                  type: object
                  x-kubernetes-validations: [{ rule: self.from < self.to, message: from must come first }]
                  properties:
                    from: { type: integer }
                    to: { type: integer }
            status:
              type: object
              properties:
                ready: { type: boolean }
