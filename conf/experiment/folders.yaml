# @package _global_
defaults:
  - override /task: folders
  - override /method: custom
  - override /detector: spam

name: folders
method:
  _target_: types.SimpleNamespace # The stegos are there already, so the method does nothing.
