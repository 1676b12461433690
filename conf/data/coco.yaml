defaults: [folder]

_target_: steglight.data.named.NamedSet
name: coco
root: null # An unpacked copy. If null, val2017 alone is downloaded: train2017 is 18 GiB.
url: http://images.cocodataset.org/zips/
downloads:
  val2017.zip: md5:442b8da7639aecaf257c1dceb8ba8c80
layout: "[tv][ra][al]*2017/*.jpg" # train2017 and val2017, and not test2017 or unlabeled2017.
test_layout: val2017/*.jpg
draw: 10000
