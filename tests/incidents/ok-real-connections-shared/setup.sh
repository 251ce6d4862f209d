# shellcheck shell=bash
real_connection_holder 5
logged api '/orders HTTP/1.1" 200' 5
