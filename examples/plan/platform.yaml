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
---
apiVersion: terraform.appvia.io/v1alpha1
kind: Provider
metadata:
  name: aws
spec:
  provider: aws
  source: secret
  secretRef: { name: aws-credentials, namespace: terraform-system }
---
apiVersion: v1
kind: Secret
metadata:
  name: aws-credentials
  namespace: terraform-system
stringData: { AWS_ACCESS_KEY_ID: example, AWS_SECRET_ACCESS_KEY: example-secret }
