apiVersion: v2
name: shop
version: 1.0.0
dependencies:
  - { name: till, version: 1.0.0, condition: till.enabled }
