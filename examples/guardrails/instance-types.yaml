# Instance types come from a list. A manifest that names none passes, and the module's default is judged with the
# plan.
apiVersion: kube-gatehouse.io/v1alpha1
kind: Guardrail
metadata:
  name: instance-types
spec:
  rules:
    - name: offered
      expression: terraform.variables.?instance_type.orValue('t3.small') in ['t3.small', 't3.medium', 'm6i.large']
      field: spec.variables.instance_type
      message: this instance type is not offered
      fix: Use t3.small, t3.medium or m6i.large.
