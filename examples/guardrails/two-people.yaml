# Whoever has changed the spec since the last approval cannot approve it.
apiVersion: kube-gatehouse.io/v1alpha1
kind: Guardrail
metadata:
  name: two-people
spec:
  approval:
    notByAuthor: true
