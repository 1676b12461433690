largest_change:
  _target_: my_tasks.largest_change
  title: Largest change
  digits: 1
  direction: min
