"""Brings the shop's schema up to date. It can run again, and beside the version before."""

import os
import sys
import time

import psycopg2

PATIENCE_SECONDS = 120
SCHEMA = """
create table if not exists products (name text primary key);
create table if not exists orders (id serial primary key, product text not null references products);
insert into products values ('anchor'), ('compass'), ('rope') on conflict do nothing;
"""


def connect() -> "psycopg2.extensions.connection":
    """On a first deploy the database may still be starting. An answer from it, such as a refused login, is final."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return psycopg2.connect(os.environ["DATABASE_URL"], connect_timeout=5)
        except psycopg2.OperationalError as error:
            is_final = "FATAL" in str(error) and "the database system is" not in str(error)
            if is_final or time.monotonic() > deadline:
                raise
            print(f"waiting for the database: {error}".splitlines()[0], file=sys.stderr)
            time.sleep(1)


with connect() as database, database.cursor() as cursor:
    cursor.execute(SCHEMA)
print("the schema is up to date")
