defaults: [folder]

_target_: steglight.data.named.NamedSet
name: resisc45
root: null # An unpacked copy. If null, the set is downloaded.
url: https://huggingface.co/datasets/isaaccorley/resisc45/resolve/883edc0eee77b2c84225472f10f126e3ed83fa6e/
downloads:
  NWPU-RESISC45.zip: md5:75206b2e16446591afa88e2628744886
layout: "*/*.jpg"
draw: 9963 # As many as VOC2007 has.
test_share: 0.1
