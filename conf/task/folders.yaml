# @package _global_
defaults:
  - /data: folder

task:
  _target_: steglight.tasks.folders.FoldersTask
  payload: ${payload}
payload: null # What the stegos are said to hold: bits (10000), or bits a pixel (0.4bpp).
data:
  _target_: steglight.data.folders.TwoFolders
  stegos: null # A folder with a stego for each cover in data.test, under the same name.
  size: null
datamodule:
  _target_: steglight.data.folders.GivenPairs
