apiVersion: kube-gatehouse.io/v1alpha1
kind: Guardrail
metadata:
  name: databases
spec:
  planRules:
    - name: private
      resources: [aws_db_instance]
      expression: "!change.after.?publicly_accessible.orValue(false)"
      message: a database cannot be public
      fix: Set the variable public to false.
