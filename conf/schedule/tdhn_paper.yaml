# @package _global_
outlook: >-
  This recipe has not been seen to reach the paper's figures. After 15,000 steps on small crops it
  gave 31.3 / 32.4 dB, and the secret showed in its residual. Try recipe=full.
network:
  stem_width: 16
  hide_width: 64
  reveal_width: 64
  fold: 1
