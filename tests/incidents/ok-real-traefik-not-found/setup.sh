# shellcheck shell=bash
real_traefik catalog
visitor http://edge:8000/wp-login.php
logged edge '" 404 ' 5
