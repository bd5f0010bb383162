# Changing the region would leave the old resources behind.
apiVersion: kube-gatehouse.io/v1alpha1
kind: Guardrail
metadata:
  name: region-fixed
spec:
  rules:
    - name: unchanged
      expression: oldTerraform == null || terraform.variables.?region == oldTerraform.variables.?region
      field: spec.variables.region
      message: the region cannot change
      fix: Create a new object in the other region.
