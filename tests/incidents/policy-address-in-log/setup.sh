# shellcheck shell=bash
app ledger --port 5432
policy ledger-ingress 'podSelector: {matchLabels: {app: ledger}}, ingress: [{from: [{podSelector: {matchLabels: {app: audit}}}]}]'
ready ledger
app billing <<'SH'
while tick; do json error 'cannot book' "dial tcp $(address ledger):5432: i/o timeout"; done
SH
ready billing
logged billing 'i/o timeout'
