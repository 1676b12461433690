defaults:
  - _self_
  - trainer: default
  - task: reversible # It picks the data.
  - baseline: none # A method to test on the same images, beside the run's own.
  - method: alis
  - recipe: quick
  - optional schedule: ${method}_${recipe}
  - detector: null # spam, cnn or srnet: see docs/steganalysis.md.
  - callbacks: null # early_stopping, or a list.
  - logger: null # csv, tensorboard, or a list. They log beside W&B.
  - experiment: null
  - tuning: null # plain switches all of it off.
  - override hydra/job_logging: disabled
  - override hydra/hydra_logging: disabled

name: ??? # What results call the experiment. Each method gives one.
seed: 0
ckpt: null # A run's folder, or `shipped`: test that model, without training.
init: null # Likewise: train on from that model's weights.
shipped: ${name} # Which of the package's models `shipped` means.
allow_training_images: false # Test such a model even on images that it trained on.
resume: null # A run's folder: go on from its last checkpoint.
best: null # A figure such as val/psnr: keep and test the epoch in which it was best.
save_stegos: false # Write every test stego to stegos/.
objective: null # What a job returns to an optimising sweeper, such as val/psnr.
notes: [] # Departures from the paper that no setting shows.
metrics: {} # Your own, by name: see docs/metrics.md.
channels: [] # Such as [jpeg80,noise10], or standard: see docs/channels.md.
own_channels: {}
outlook: null # A sentence for the run's first lines, on what its recipe has been seen to reach.
detector: {}
callbacks: {}
logger: {}

tuning:
  fused: true # Adam's step as one kernel.
  # These are true, false, or the kind of device on which they are true: gpu or cpu.
  channels_last: true
  keep_memory: cpu
  # These are slow to start, so only the paper recipes ask for them.
  compile: false
  workers: false

wandb:
  mode: offline # or online, or disabled
  project: steglight
  entity: null
  group: null # By default, the sweep's folder.
  name: ${name}-seed${seed}

hydra:
  output_subdir: null # A run writes its own config, which a second sweep cannot overwrite.
  run:
    dir: ${run_folder:${name},${now:%Y-%m-%d},${now:%H-%M-%S.%f}}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S}
    subdir: ${job_folder:${name},${seed},${hydra.overrides.task}}
