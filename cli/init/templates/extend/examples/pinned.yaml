apiVersion: terraform.appvia.io/v1alpha1
kind: Configuration
metadata:
  name: pinned
  namespace: default
spec:
  module: https://git.example.com/bucket.git?ref=v1.2.0
  providerRef:
    name: aws
