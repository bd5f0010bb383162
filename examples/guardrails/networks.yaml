# Only internal addresses may connect.
apiVersion: kube-gatehouse.io/v1alpha1
kind: Guardrail
metadata:
  name: networks
spec:
  rules:
    - name: internal
      expression: terraform.variables.?allowed_cidrs.orValue([]).all(range, cidr('10.0.0.0/8').containsCIDR(range))
      field: spec.variables.allowed_cidrs
      message: a range is outside 10.0.0.0/8
