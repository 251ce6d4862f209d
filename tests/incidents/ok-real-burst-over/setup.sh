# shellcheck shell=bash
real_postgres
real_api
visitor http://api:8000/orders
logged api '/orders HTTP/1.1" 500' 4
sql 'create table orders (id int)'
logged api '/orders HTTP/1.1" 200' 8
