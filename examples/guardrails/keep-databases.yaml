# No run destroys a database, unless a Waiver allows it.
apiVersion: kube-gatehouse.io/v1alpha1
kind: Guardrail
metadata:
  name: keep-databases
spec:
  planRules:
    - name: kept
      resources: [aws_db_instance, aws_rds_cluster, aws_dynamodb_table]
      actions: [delete, replace]
      expression: "false"
      message: this would destroy a database
      fix: Undo the change, or ask for a Waiver.
