defaults: [folder]

_target_: steglight.data.named.NamedSet
name: div2k
root: null # An unpacked copy. If null, the set is downloaded.
url: https://data.vision.ee.ethz.ch/cvl/DIV2K/
downloads:
  DIV2K_train_HR.zip: sha256:9d0b9c463f6e35b6c62cc6a930ee2224f670b34c1df841a57670f9acf0f6c335
  DIV2K_valid_HR.zip: sha256:20dd31fd84d777bc1cf5d6b7654a3f569c0aec74458ae094122ad1d0489900fc
layout: DIV2K_*_HR/*.png
test_layout: DIV2K_valid_HR/*.png
