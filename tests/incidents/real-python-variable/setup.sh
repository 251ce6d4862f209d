# shellcheck shell=bash
real api shop:1 'env: [{name: DATABSE_URL, value: "postgres://db/shop"}, {name: CACHE_URL, value: "redis://cache"}]'
crashed api
