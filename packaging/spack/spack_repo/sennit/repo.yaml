repo:
  namespace: sennit
  api: v2.0
