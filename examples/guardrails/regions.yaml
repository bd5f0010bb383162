# Everything runs in one of two regions. Every module must then have a variable named region.
apiVersion: kube-gatehouse.io/v1alpha1
kind: Guardrail
metadata:
  name: regions
spec:
  rules:
    - name: offered
      expression: terraform.variables.region in ['eu-west-1', 'eu-west-2']
      field: spec.variables.region
      message: this region is not offered
      fix: Use eu-west-1 or eu-west-2.
