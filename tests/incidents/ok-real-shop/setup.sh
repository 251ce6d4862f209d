# shellcheck shell=bash
shop
await curl -fs -H "Host: $NS.test" http://10.213.0.2/
