apiVersion: kube-gatehouse.io/v1alpha1
kind: Test
metadata:
  name: cost-ceiling
spec:
  given: [cost-ceiling.yaml, cluster/platform.yaml]
  cases:
    - name: under the ceiling
      object: cluster/db.yaml
      plan:
        format_version: "1.2"
        resource_changes: []
      costs: { totalMonthlyCost: "499.99" }
      expect: { denied: [] }
    - name: over it
      object: cluster/db.yaml
      plan:
        format_version: "1.2"
        resource_changes: []
      costs: { totalMonthlyCost: "9000" }
      expect: { denied: [guardrail/cost-ceiling/budget] }
    - name: no report
      object: cluster/db.yaml
      plan:
        format_version: "1.2"
        resource_changes: []
      expect: { denied: [guardrail/cost-ceiling/budget] }
