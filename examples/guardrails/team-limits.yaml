# Each team's limit is an annotation of its Namespace, which the team must not be able to edit.
apiVersion: kube-gatehouse.io/v1alpha1
kind: Guardrail
metadata:
  name: team-limits
spec:
  variables:
    - name: limit
      expression: int(namespaceObject.metadata.annotations[?'example.com/max-gb'].orValue('100'))
  rules:
    - name: size
      expression: int(terraform.variables.?gb.orValue(0)) <= variables.limit
      field: spec.variables.gb
      message: the database is too large
      messageExpression: "'your team may have %d GB'.format([variables.limit])"
