# shellcheck shell=bash
real_connection_holder 1000
logged api '/orders HTTP/1.1" 500' 4
