name: released-7c9017e
services:
  web:
    image: registry.lab:5000/app:v1
    environment: {EDITION: "${EDITION}"}
    stop_grace_period: 1s
