image:
  repository: registry.lab:5000/shop
  tag: "1"
replicas: 2

ingress:
  className: traefik
  host: shop.test

db:
  image: registry.lab:5000/postgres:15
  password: only-for-the-lab
  storageClass: lab

cache:
  image: registry.lab:5000/redis:7
