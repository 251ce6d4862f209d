apiVersion: v2
name: shop
description: A Flask API with PostgreSQL, Redis, a migration and an Ingress
version: 1.0.0
