# What all sets of labelled scenes share; see SceneSplits.
defaults:
  - /task/scenes
  - _self_

seed: ${seed}
cache_dir: ${cache_dir}
trains: ${train}
splits: ${budget.scenes.splits}
most_training_images: ${budget.scenes.training_images}
most_test_images: ${budget.scenes.test_images}
