apiVersion: split.smi-spec.io/v1alpha1
kind: TrafficSplit
metadata:
  name: shop
spec:
  service: shop
  backends:
    - service: shop-v1
      weight: 1
    - service: shop-v2
      weight: 500m
