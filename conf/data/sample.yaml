defaults: [folder]

_target_: steglight.data.sources.Sample
name: sample
validation:
  - hubble_deep_field.jpg
  - microaneurysms.png
  - moon.png
  - motorcycle_left.png
  - page.png
  - retina.jpg
  - rocket.jpg
  - text.png
