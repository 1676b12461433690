defaults: [folder]

_target_: steglight.data.named.NamedSet
name: aid
root: null # An unpacked copy.
url: https://captain-whu.github.io/AID/
downloads: {}
layout: "*/*.jpg"
test_only: true
