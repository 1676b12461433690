# @package _global_
# Sets nothing, for an experiment file that gives its own `name` and `method`.
