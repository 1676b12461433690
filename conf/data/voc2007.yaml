defaults: [folder]

_target_: steglight.data.named.NamedSet
name: voc2007
root: null # An unpacked copy. If null, the set is downloaded.
url: https://thor.robots.ox.ac.uk/pascal/VOC/voc2007/
downloads:
  VOCtrainval_06-Nov-2007.tar: md5:c52e279531787c972589f7e41ab4ae64
  VOCtest_06-Nov-2007.tar: md5:b6e924de25625d8de591ea690078ad9f
layout: JPEGImages/*.jpg
test_share: 0.1
