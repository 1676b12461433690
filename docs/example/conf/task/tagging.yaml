# @package _global_
defaults:
  - /data: sample

task:
  _target_: my_tasks.Tagging
  length: 4
data:
  size: 128
datamodule:
  _target_: steglight.data.modules.Covers
  colour: false
