apiVersion: kube-gatehouse.io/v1alpha1
kind: Test
metadata:
  name: keep-databases
spec:
  given: [keep-databases.yaml, cluster/platform.yaml]
  cases:
    - name: an update
      object: cluster/db.yaml
      plan:
        format_version: "1.2"
        resource_changes:
          - {
              address: aws_db_instance.this,
              type: aws_db_instance,
              change: { actions: [update], before: {}, after: {} },
            }
      expect: { denied: [] }
    - name: a replacement
      object: cluster/db.yaml
      plan:
        format_version: "1.2"
        resource_changes:
          - {
              address: aws_db_instance.this,
              type: aws_db_instance,
              change: { actions: [delete, create], before: {}, after: {} },
            }
      expect: { denied: [guardrail/keep-databases/kept] }
    - name: a deletion
      object: cluster/db.yaml
      plan:
        format_version: "1.2"
        resource_changes:
          - {
              address: aws_dynamodb_table.this,
              type: aws_dynamodb_table,
              change: { actions: [delete], before: {}, after: null },
            }
      expect: { denied: [guardrail/keep-databases/kept] }
