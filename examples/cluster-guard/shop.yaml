apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    guard.example/level: baseline
---
apiVersion: v1
kind: Pod
metadata:
  name: till
  namespace: shop
  labels:
    guard.example/sealed: "true"
    guard.example/inject: "true"
spec:
  containers:
    - name: till
      image: registry.example/till:1
---
# Refused: the container is privileged.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      containers:
        - name: web
          image: registry.example/web:1
          securityContext:
            privileged: true
