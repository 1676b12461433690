# @package _global_
defaults:
  - override /task: message
  - override /method: stamp

channels: standard
datamodule:
  colour: true
