defaults: [folder]

_target_: steglight.data.named.NamedSet
name: bossbase
root: null # An unpacked copy. If null, the set is downloaded.
url: https://dde.binghamton.edu/download/ImageDB/
downloads:
  BOSSbase_1.01.zip: md5:58fe0159a8a825adfc0d008fec9b9287
layout: "*.pgm"
