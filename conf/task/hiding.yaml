# @package _global_
defaults:
  - /data: default/hiding_${recipe}
  - optional /secrets: default/hiding_${recipe}

task:
  _target_: steglight.tasks.hiding.HidingTask
data:
  size: 224
datamodule:
  _target_: steglight.data.modules.Pairs
