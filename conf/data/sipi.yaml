defaults: [folder]

_target_: steglight.data.named.NamedSet
name: sipi
root: null # An unpacked copy. If null, the set is downloaded.
url: https://sipi.usc.edu/database/
downloads:
  misc.zip: null # No checksum is published; the archive's own are checked as it is unpacked.
layout: "*.tiff"
test_only: true
