apiVersion: v2
name: server
description: A server with a generated password and a migration hook
version: 1.0.0
