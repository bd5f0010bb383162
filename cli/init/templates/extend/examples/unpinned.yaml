apiVersion: terraform.appvia.io/v1alpha1
kind: Configuration
metadata:
  name: unpinned
  namespace: default
spec:
  module: https://git.example.com/bucket.git?ref=main
  providerRef:
    name: aws
