defaults: [folder]

_target_: steglight.data.sources.Sample
name: sample
