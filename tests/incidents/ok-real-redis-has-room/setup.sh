# shellcheck shell=bash
real_postgres
sql 'create table products (name text)'
real_server cache redis:7 6379 'command: [redis-server, --protected-mode, "no", --maxmemory, 32mb]'
real_api
visitor http://api:8000/
logged api '"GET / HTTP/1.1" 200' 5
