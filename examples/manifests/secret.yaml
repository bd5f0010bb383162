apiVersion: v1
kind: Secret
metadata:
  name: aws-credentials
  namespace: terraform-system
stringData:
  AWS_ACCESS_KEY_ID: example-id
  AWS_SECRET_ACCESS_KEY: example-secret-access-key
