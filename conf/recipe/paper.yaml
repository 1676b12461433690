# @package _global_
recipe: paper
