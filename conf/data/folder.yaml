_target_: steglight.data.sources.Source
name: folder
train: null # A folder, or a list of folders.
test: null # If null, test_share of the training images are set aside.
size: ${data.size} # The task sets it. Null keeps the size of each image.
tile: null # Cut each test image into squares of this side.
split_seed: 0
test_share: 0.2
validation_share: 0.05
validation_limit: 32 # Each is a real round trip, after every epoch.
