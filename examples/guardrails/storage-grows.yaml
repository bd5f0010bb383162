# Shrinking a disk replaces it, and loses its data.
apiVersion: kube-gatehouse.io/v1alpha1
kind: Guardrail
metadata:
  name: storage-grows
spec:
  rules:
    - name: only-grows
      expression: oldTerraform == null || int(terraform.variables.?gb.orValue(0)) >= int(oldTerraform.variables.?gb.orValue(0))
      field: spec.variables.gb
      message: storage cannot shrink
