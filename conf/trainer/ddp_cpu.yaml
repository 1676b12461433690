defaults: [default]

accelerator: cpu
devices: 2
