# @package _global_
recipe: full
