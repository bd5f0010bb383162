apiVersion: terraform.appvia.io/v1alpha1
kind: Provider
metadata:
  name: aws
spec:
  provider: aws
  source: injected
  serviceAccount: terranetes-executor
