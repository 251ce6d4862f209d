# shellcheck shell=bash
real_traefik katalog
visitor http://edge:8000/
logged edge '" 404 ' 5
