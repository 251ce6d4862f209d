"""A small shop: products and orders in PostgreSQL, with the list of products cached in Redis."""

import json
import os
from contextlib import closing

import psycopg2
import redis
from flask import Flask, abort

CACHE_SECONDS = 2

DATABASE_URL = os.environ["DATABASE_URL"]
VERSION = os.environ.get("TAG", "dev")

app = Flask(__name__)
cache = redis.Redis.from_url(os.environ["CACHE_URL"], socket_timeout=5)


def query(sql: str, *values: object) -> list[tuple[object, ...]]:
    with closing(psycopg2.connect(DATABASE_URL, connect_timeout=5)) as database, database, database.cursor() as cursor:
        cursor.execute(sql, values)
        return list(cursor.fetchall())


@app.get("/healthz")
def health() -> str:
    return "ok\n"


@app.get("/")
def products() -> dict[str, object]:
    listed = cache.get("products")
    if listed is None:
        listed = json.dumps([name for (name,) in query("select name from products order by name")])
        cache.set("products", listed, ex=CACHE_SECONDS)
    return {"version": VERSION, "products": json.loads(listed)}


@app.post("/orders/<product>")
def order(product: str) -> tuple[dict[str, object], int]:
    made = query("insert into orders (product) select name from products where name = %s returning id", product)
    if not made:
        abort(404)
    return {"order": made[0][0]}, 201


@app.get("/orders")
def orders() -> dict[str, object]:
    return {"orders": query("select count(*) from orders")[0][0]}
