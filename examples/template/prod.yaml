tag: v1
replicas: 2
settings:
  CURRENCY: EUR
  PAGE_SIZE: 20
