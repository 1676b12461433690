# @package _global_
recipe: quick
