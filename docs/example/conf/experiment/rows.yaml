# @package _global_
defaults:
  - override /task: tagging
  - override /method: custom

name: rows
method:
  _target_: my_tasks.Rows
  step: 16
own_channels:
  posterise:
    _target_: my_tasks.posterise
channels: [jpeg90, jpeg50, posterise6]
