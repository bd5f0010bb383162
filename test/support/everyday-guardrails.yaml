apiVersion: kube-gatehouse.io/v1alpha1
kind: Guardrail
metadata:
  name: databases
spec:
  match:
    namespaceSelector: { matchLabels: { stage: prod } }
    modules: ['^(git::)?https://git\.example\.com/platform/db']
  rules:
    - name: size # unset passes: the manifest does not show the module's default
      expression: double(terraform.variables.?storage.?gb.orValue(0)) <= 500.0
      field: spec.variables.storage.gb
      message: a database may have at most 500 GB
    - name: private
      expression: "!has(terraform.variables.public) || !bool(terraform.variables.public)"
      field: spec.variables.public
      message: a production database cannot be public
---
apiVersion: kube-gatehouse.io/v1alpha1
kind: Guardrail
metadata:
  name: hygiene
spec:
  rules:
    - name: cost-centre
      expression: "'cost-centre' in object.metadata.labels"
      field: metadata.labels
      message: it has no cost-centre label
    - name: no-plain-passwords
      expression: >-
        !object.spec.?variables.orValue({}).exists(name, name.matches('(?i)password$'))
        && !object.spec.?tfVars.orValue('').matches('(?i)password')
      field: spec.variables
      message: a password is written in the manifest
      fix: Read it from a Secret, with spec.valueFrom.
