"""Every constant that `auto` can be tuned by, in the order of the stages that use them."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class IcpSchedule:
    """The arguments of `robust_icp`, with one kernel scale for each iteration, in spacings."""

    kernel_scales: tuple[float, ...]
    samples: int
    point_to_point_weight: float = 0.0
    two_way: bool = True


class PpfLevel(NamedTuple):
    """One pass of point-pair-feature voting: its arguments, and how many of its poses are verified."""

    points: int
    reference_points: int
    kept_poses: int


class GoodFit(NamedTuple):
    max_conflict: float
    min_moving_overlap: float
    min_fixed_overlap: float


@dataclass(frozen=True)
class Settings:
    """No length is absolute, so one setting serves clouds of any size and unit.

    Units, given after each value that is not a count:
        radii: RMS radii of the smaller cloud, or of the cloud in question.
        spacings: Distances between neighbouring points after downsampling; see `Pair.spacing`.
        conflict: The conflict ratio, from 0 to 1; see `Fit.conflict_ratio`.
        overlap: The fraction of a cloud that lies on the other.
        score: The verification score, which is 1 where two clouds coincide.
        z: Standard errors.

    A comment that begins "Data:" gives the measurement behind a value. Every other value was set by hand, while
    watching the results on ModelNet40's validation shapes, the 65 pairs of `scans`, and 103 further pairs from the
    Stanford bunny, 7-Scenes and ICL-NUIM. No sweep of those values is on record.
    """

    # Preprocessing: each cloud
    max_raw_points: int = 400_000
    subsample_points: int = 3_000
    outlier_distance: float = 5  # times the 90th percentile of the distances from the centre
    fine_points: int = 20_000
    min_fine_voxel: float = 0.012  # radii

    # Preprocessing: the pair
    working_points: int = 3_500
    # The larger cloud keeps more points, so that a small one can be found in it.
    larger_working_points: int = 14_000
    min_working_voxel: float = 0.02  # radii
    normal_neighbours: int = 12
    isolation_limit: float = 5  # median neighbourhood radii
    # If downsampling leaves this much, the working points are in effect the user's own.
    full_resolution_fraction: float = 0.8  # of the distinct points
    # Above this, downsampling the larger cloud as a whole loses detail that the smaller has.
    wide_size_ratio: float = 4  # larger radius over smaller
    # Above this, the smaller cloud covers only a handful of the larger one's working points.
    max_size_ratio: float = 12  # larger radius over smaller

    # The initial guess
    guess_icp: IcpSchedule = IcpSchedule((3, 2, 1.5, 1, 1, 0.7, 0.5, 0.5), samples=400)
    # Data: errors in the normals alone give eigenvalues of up to 0.01.
    degeneracy_threshold: float = 0.01  # of the correspondences' total weight
    # A guess was nearly right if ICP moves it less than this.
    max_guess_motion: float = 0.3  # radii
    # Between unrelated clouds, ICP drifts further than this.
    trusted_guess_motion: float = 0.1  # radii
    min_guess_overlap: float = 0.1  # overlap
    min_guess_score: float = 0.25  # of the best score

    # Proposals from principal axes
    # The variances of two copies of one cloud agree to the first, and of two samples of one shape to the second.
    same_variance: float = 0.03  # relative difference
    similar_variance: float = 0.2  # relative difference
    # Two axes whose variances are this close are not determined by the covariance.
    equal_variance_ratio: float = 1.2  # larger variance over smaller
    angle_scan_step: float = 0.4  # spacings, at one radius from the axis
    angle_scan_samples: int = 128
    # Every rotational symmetry up to order 10 includes one of these orders, or the order 2 that is always tried.
    symmetry_orders: tuple[int, ...] = (3, 4, 5, 7)

    # Proposals from point pair features
    ppf_levels: tuple[PpfLevel, ...] = (PpfLevel(400, 60, 10), PpfLevel(1000, 200, 12), PpfLevel(1600, 500, 12))
    ppf_min_voxel: float = 0.5  # spacings
    ppf_distance_step: float = 0.8  # spacings of the points that vote
    # Coplanar pairs fill huge buckets and say little about the pose, so only this many of a bucket get a vote.
    ppf_max_votes_per_pair: int = 64

    # Proposals near the best hypothesis
    slide_directions: int = 3
    slide_samples: int = 1_000
    slide_kernel_scale: float = 0.5  # spacings
    long_slide: float = 0.3  # radii
    short_slide: float = 0.12  # radii
    reoptimised_hypotheses: int = 6

    # Local optimisation of proposals
    coarse_icp: IcpSchedule = IcpSchedule((2, 1.5, 1, 1, 0.5), samples=160, point_to_point_weight=0.02, two_way=False)
    fine_icp: IcpSchedule = IcpSchedule((1, 0.7, 0.5, 0.5), samples=500, point_to_point_weight=0.02)
    # Poses closer than this are one answer.
    same_pose: float = 0.15  # radii

    # Stopping the search at a partial overlap: all three must hold
    stop_conflict: float = 0.22  # conflict
    stop_overlap: float = 0.35  # overlap
    stop_runner_up: float = 0.5  # of the best score

    # Verification
    verification_samples: int = 2_000
    screening_samples: int = 200
    # The residual that even smooth surfaces are allowed.
    min_tolerance: float = 0.25  # spacings
    # How far a point's tangent plane extends; beyond it, the surface has ended.
    plane_extent: float = 1.5  # local spacings
    full_overlap: float = 0.9  # overlap, of both clouds

    # Verification: distinctiveness, which compares each point with a sample of its own cloud
    distinctiveness_samples: int = 256
    parallel_tolerance: float = 0.08  # squared sine between normals
    coplanar_tolerance: float = 1.5  # spacings
    min_frequency: float = 0.04  # fraction of the sample; caps the weight of the rarest points
    # Data: with an exponent of 1 for coplanarity, this best separated true from false poses on scans of rooms with
    # little overlap.
    parallel_exponent: float = 1.5

    # Verification: shared points
    shared_point_samples: int = 1_024
    # How close two points must be to count as one, along the surface and along its normal.
    shared_tangential_deviation: float = 0.3  # spacings
    shared_normal_deviation: float = 0.7  # spacings
    # Each pair of neighbours, by rank, gives one null sample. All are about one spacing away.
    null_sample_neighbours: tuple[tuple[int, int], ...] = ((3, 2), (2, 4))
    # A pose under which every sample point coincides this well gets at least `exact_z`, however few the points.
    exact_coincidence: float = 0.99  # from 0 to 1
    exact_z: float = 10  # z
    # Data: without shared points the statistic stays within about 3.
    shared_z: float = 5  # z
    max_shared_conflict: float = 0.2  # conflict
    # Weaker evidence does not settle the pose. It only ranks one first, if it also leads by the second value.
    suggestive_z: float = 3.5  # z
    suggestive_z_lead: float = 2  # z

    # Competing hypotheses: one competes if it trails by less than `competing_z`, or reaches the fraction that applies
    competing_z: float = 3.5  # z
    competing_shared_fraction: float = 0.7  # of the best shared-point statistic
    competing_full_fraction: float = 0.97  # of the best score, where the clouds overlap fully
    competing_partial_fraction: float = 0.75  # of the best score, where they do not
    competing_low_conflict_fraction: float = 0.55  # of the best score, for a pose that conflicts no more than the best
    conflict_margin: float = 0.02  # conflict
    # Wider, because matching shared points avoids the conflict that comes from sampling one surface twice.
    shared_conflict_margin: float = 0.04  # conflict

    # Ranking symmetric poses by likelihood
    likelihood_hypotheses: int = 7
    likelihood_samples: int = 1_000
    likelihood_tangential_deviation: float = 1.5  # spacings
    likelihood_normal_deviation: float = 0.15  # spacings, where the surface is smooth
    outlier_density: float = 0.1  # a point on the surface has a density of about 30

    # The verdict
    # Data: true poses of real scans reach about 0.22.
    max_conflict: float = 0.25  # conflict
    min_score: float = 0.04  # score
    # Without competitors, a pose is `sure` if it has this overlap, and either this score or so weak a runner-up.
    sure_overlap: float = 0.3  # overlap
    sure_score: float = 0.12  # score
    sure_runner_up: float = 0.35  # of the best score
    ambiguous_runner_up: float = 0.6  # of the best score
    # Any two shapes fit poorly in many ways, so a pose with competitors must meet one of these or it has `failed`.
    good_fits: tuple[GoodFit, ...] = (GoodFit(0.16, 0.4, 0.4), GoodFit(0.12, 0.92, 0.0), GoodFit(0.05, 0.2, 0.2))
    # A cube has 24 poses.
    max_alternatives: int = 23

    # Diagnosis of mirror images and units
    # A full overlap with so little conflict is not checked for a mirror image.
    mirror_free_conflict: float = 0.1  # conflict
    mirror_conflict_lead: float = 0.05  # conflict
    # Two scans of one thing, in one unit, differ by up to this.
    scan_size_ratio: float = 2  # larger radius over smaller
    same_size_ratio: float = 1.05  # larger radius over smaller
    unit_factors_tried: int = 3

    # Refinement on the working points
    refine_samples: int = 1_500
    refine_kernel_updates: int = 2
    refine_iterations: int = 3  # for each kernel scale
    refine_first_kernel_scale: float = 0.5  # spacings
    refine_kernel_scale: float = 6  # median residuals
    # The last stage is discarded if it raises the mean squared residual by more than this.
    max_residual_growth: float = 1.1  # ratio

    # Refinement by generalised ICP
    gicp_min_points: int = 100
    gicp_voxel: float = 0.3  # spacings
    gicp_max_distance: float = 0.7  # spacings
    gicp_iterations: int = 5
    gicp_max_motion: float = 2  # spacings

    # Refinement on the raw points: shared points
    raw_max_distance: float = 2  # spacings
    # Lower than `shared_z`, because matching points one to one does little harm where none are shared.
    refine_shared_z: float = 3  # z
    # Planes this rough describe no surface: the points fill a volume.
    volume_roughness: float = 0.3  # spacings
    shared_point_noise: float = 0.3  # spacings; only the starting value
    # Lowe's ratio test. On a surface sampled at random, about one point in ten passes it by chance.
    shared_distance_ratio: float = 0.3  # nearest distance over second nearest
    softassign_candidates: int = 6
    softassign_searches: int = 2
    softassign_iterations: int = 4  # for each search
    sinkhorn_iterations: int = 3  # for each iteration
    softassign_outlier_distance: float = 3.5  # deviations of the noise

    # Refinement on the raw points: local planes
    # With this many raw points to a fine voxel, a cloud has detail that the voxels have lost.
    raw_points_per_voxel: int = 4
    raw_min_stride: int = 100
    raw_max_samples: int = 50_000
    raw_normal_neighbours: int = 12
    raw_min_correspondences: int = 100
    # Clouds with a larger median residual are too noisy or too warped to gain from that detail.
    raw_max_residual: float = 0.2  # neighbourhood radii
    raw_iterations: int = 4
    raw_kernel_scale: float = 4  # median residuals

    # Verifying another method's pose
    given_pose_icp: IcpSchedule = IcpSchedule((4, 3, 2, 1.5, 1, 0.7, 0.5), samples=250, point_to_point_weight=0.03)
    # The largest rotation that still counts as refinement.
    max_local_rotation: float = 0.6  # radians
    # An unrefined pose gets the verdict of its local optimum if it is this close to it.
    max_optimum_distance: float = 0.1  # radii
    # How much of a far larger cloud is kept around the smaller.
    crop_radius: float = 3  # radii


SETTINGS = Settings()
