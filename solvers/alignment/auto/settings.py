"""What an experiment may change in `auto`, as `model.settings.NAME`. docs/methods/alignment.md says what guided it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    # ---- Stages, each of which can be left out. Under three anchors, transport always runs if curves do not.
    # Sparse counts are weighted as in clustering, and columns in different units are standardised.
    weighting: bool = True
    curves: bool = True
    # Sets that are no sheets are whitened before their diffusion.
    whiten: bool = True
    soft_matching: bool = True
    self_training: bool = True
    transport: bool = True
    charts: bool = True

    # ---- The route (__init__.py)
    # From this many anchors, curves must compete with the other candidates, and only sheets get transport.
    many_anchors: int = 20
    # Sets of up to this intrinsic dimension count as sheets.
    max_sheet_dimension: float = 4.0
    # The coarse transport's loss below which the shapes are alike. Above it, transport is kept only for sheets.
    alike_loss: float = 0.2

    # ---- Curves (detect_curves.py, match_curves.py)
    # Tours pass through this many samples at most, and the others are placed along them.
    max_tour_samples: int = 300
    # Pairs of tours that are annealed.
    annealing_runs: int = 12

    # ---- Kernel CCA (kernel_cca.py). Features have a mean squared length of 1, so a ridge of 1 weighs as one anchor.
    diffusion_ridge: float = 0.5
    kernel_ridge: float = 0.15
    # Rounds in which diffusion CCA is refitted to a soft matching, and that matching's temperature, in cosines.
    soft_rounds: int = 3
    soft_temperature: float = 0.15
    # Rounds in which kernel CCA adds its own matches to the anchors.
    rounds: int = 10

    # ---- Transport (coarse_transport.py, fine_transport.py)
    landmarks: int = 100
    # Random starts: with fewer than three anchors, and with more.
    random_starts: int = 24
    random_starts_with_anchors: int = 5
    # Entropic epsilon at each step of the refinement, as a fraction of the loss so far.
    epsilon_schedule: tuple[float, ...] = (2.0, 1.0, 0.5, 0.5, 0.25, 0.25)

    # ---- Blending (blend.py). A weight is per mean squared distance between an x and a y.
    folds: int = 5
    # The median of a weight's log-normal prior, and its deviation.
    prior_weight: float = 2.0
    log_weight_deviation: float = 1.3
    # The weight of the round trip, and the cost of crowding, in log probability.
    round_trip_weight: float = 6.0
    crowding_cost: float = 0.4
