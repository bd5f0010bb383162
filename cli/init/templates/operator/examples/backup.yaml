apiVersion: acme.example/v1
kind: Backup
metadata:
  name: nightly
spec:
  claim: data
