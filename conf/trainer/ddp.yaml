defaults: [default]

accelerator: cuda
devices: auto
