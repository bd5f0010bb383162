# Every resource can be traced to an owner and a cost centre, through the variable tags.
apiVersion: kube-gatehouse.io/v1alpha1
kind: Guardrail
metadata:
  name: tags
spec:
  variables:
    - name: missing
      expression: "['owner', 'cost-centre'].filter(tag, !(tag in terraform.variables.?tags.orValue({})))"
  rules:
    - name: required
      expression: variables.missing == []
      field: spec.variables.tags
      message: a required tag is missing
      messageExpression: "'these tags are missing: ' + variables.missing.join(', ')"
