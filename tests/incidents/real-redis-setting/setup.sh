# shellcheck shell=bash
real cache redis:7 'args: [redis-server, --maxmemroy, 64mb]'
crashed cache
