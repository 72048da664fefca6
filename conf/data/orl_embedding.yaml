defaults:
  - /task/scenes
  - base/places@places
  - _self_

_target_: alignlab.datamodules.orl_embedding.OrlDraws
seed: ${seed}
people: 10
draws: ${budget.scenes.draws}
