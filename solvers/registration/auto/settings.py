"""The stages of `auto` that can be left out, and the constants that it can be tuned by."""

from dataclasses import dataclass
from typing import ClassVar

from alignlab.core.errors import unknown_name


@dataclass(frozen=True)
class IcpSchedule:
    """One kernel scale for each iteration, and how many points take part. See `point_to_plane` for the rest."""

    kernel_scales: tuple[float, ...]
    samples: int
    point_to_point_weight: float = 0.0
    two_way: bool = True


@dataclass(frozen=True)
class VotingPass:
    """One pass of point-pair-feature voting. The counts of points are for a cloud of the smaller one's size.

    Attributes:
        origins, partners: The hash table holds the pairs between this many points and that many.
        resolution: Distances are binned at the spacing that this many points would have.
        first_reference, last_reference: Which of the moving cloud's keypoints collect votes.
        screened, verified: How many of the poses get coarse ICP, and how many of those get fine ICP and verification.
    """

    origins: int
    partners: int
    resolution: int
    first_reference: int
    last_reference: int
    screened: int
    verified: int


@dataclass(frozen=True)
class Settings:
    """No length is absolute, so one setting serves clouds of any size and unit.

    A value that is not a count has its unit beside it:
        radii, spacings: The moving scan's RMS radius, and `Problem.spacing`.
        deviations, z: Standard deviations of the stable points' residuals, and standard errors.
        conflict, overlap: The conflict ratio of `learned.evidence`, and the fraction of a cloud that lies on the other.
        information: An eigenvalue of `Motions.eigenmotions`.
        logit, chance: The verifier's log odds, and a probability.

    A comment that begins "Data:" gives the measurement behind a value, and each heading names the data on which the
    others below it were set by hand. The verifier is fitted to the evidence that these settings give: after changing
    a default, run `benchmarks.scoreboard` and `benchmarks.train_verifier`.
    """

    # What each one is, and what it earns, is in benchmarks/results/scoreboard/README.md.
    STAGES: ClassVar[tuple[str, ...]] = (
        *("visibility", "axes", "angle_scan", "symmetries", "voting", "later_passes", "long_slides", "short_slides"),
        *("height_maps", "locate", "shared_points", "likeliest", "close_look", "scale_check", "units_check"),
        *("mirror_check", "gicp", "drift_check", "square_planes", "softassign", "raw_fit", "stable_part"),
        *("thin_walls", "exact", "other_faces", "quarter_rotations", "sweeps", "centring", "clutter"),
        *("changes", "side_refits", "side_search", "stations", "plan", "facets", "tilt_check", "colour"),
    )

    without: tuple[str, ...] = ()  # names of `STAGES`
    level: bool = False  # whether z is vertical in every cloud, and stays so

    # Preprocessing; on ModelNet40's training and validation shapes, `scans`, ICL-NUIM and the tuning scenes of 3DMatch
    max_raw_points: int = 400_000
    subsample_points: int = 3_000
    outlier_distance: float = 5.0  # times the usual distance from the centre, or from a point's neighbours
    fine_points: int = 20_000
    min_fine_voxel: float = 0.012  # radii
    level_points: int = 3_500
    min_level_voxel: float = 0.02  # radii
    normal_neighbours: int = 12
    # Data: estimated viewpoints see over 0.7 of a room fragment, and about half of a whole model.
    min_visible: float = 0.65  # of the surface, for a cloud to be a single view
    # Data: of 0, 0.5 and 1, this found most poses on 3DLoMatch.
    keypoint_exponent: float = 0.5  # of distinctiveness, for the chance that a point votes
    # Data: at most 0.03 in views of `tum_fr3_cabinet`, and over 0.08 in 59 of 60 views of rooms.
    min_relief: float = 0.05  # of the surface, off its four largest planes, for a scan to show which place it is of
    keypoints: int = 400
    full_resolution_fraction: float = 0.8  # of the distinct points, for a level to be in effect the cloud itself
    wide_size_ratio: float = 4.0  # of the radii, above which the larger cloud is cropped

    # The start; on the same
    guess_icp: IcpSchedule = IcpSchedule((3.0, 2.0, 1.5, 1.0, 1.0, 0.7, 0.5, 0.5), 400)  # spacings
    estimate_icp: IcpSchedule = IcpSchedule((4.0, 3.0, 2.0, 1.5, 1.0, 0.7, 0.5), 250, 0.03)  # spacings
    # Data: errors in the normals alone give up to this.
    degenerate_information: float = 0.01  # information, below which a guess does not move
    max_guess_motion: float = 0.3  # radii; ICP moves a guess that was nearly right by less
    trusted_guess_motion: float = 0.1  # radii; between unrelated clouds, ICP drifts further
    min_overlap: float = 0.08  # overlap
    guess_prior: float = 5.0  # logit, for fitting where the clouds started
    max_conflict: float = 0.25  # conflict

    # Proposals; on the same
    same_variance: float = 0.03  # relative difference of the variances of two copies of one cloud
    similar_variance: float = 0.2  # the same, of two samples of one shape, or of two axes that cannot be told apart
    angle_step: float = 0.4  # spacings, at one radius from the axis
    # Data: on 3DLoMatch, many small passes find more than one large one, and oriented normals gain nothing.
    voting_passes: tuple[VotingPass, ...] = (
        VotingPass(600, 700, 700, 0, 70, screened=150, verified=10),
        VotingPass(700, 1_800, 1_200, 70, 270, screened=400, verified=20),
        VotingPass(900, 900, 500, 270, 550, screened=400, verified=20),
    )
    voting_peaks: int = 2  # for each sign of a reference point's normal
    voting_step: float = 0.8  # spacings of the points that vote
    consensus_poses: int = 10
    consensus_lead: float = 2.0  # of the matches that agree on a pose, over those of any other, for it to be a guess
    long_slide: float = 0.3  # radii
    short_slide: float = 0.12  # radii
    locate_points: int = 800  # on the small cloud, which sets the voxel of both
    locate_reference_stride: int = 16
    locate_min_references: int = 2_000
    locate_screened: int = 1_500
    locate_places: int = 6
    crop_radius: float = 3.0  # radii, of the large cloud around the small one

    # Verification; on the same
    coarse_icp: IcpSchedule = IcpSchedule((2.0, 1.3, 1.0, 0.7, 0.5), 160, 0.01, two_way=False)  # spacings
    fine_icp: IcpSchedule = IcpSchedule((1.0, 0.7, 0.5, 0.5), 500, 0.02)  # spacings
    screening_samples: int = 200
    verification_samples: int = 1_500
    same_pose: float = 0.15  # radii, within which poses are one answer
    same_place: float = 0.4  # radii, within which they join the same surfaces
    full_overlap: float = 0.9  # overlap
    # Data: of 400 resampled training shapes of ModelNet40, this takes the `sure` from 188 to 250, none of them wrong.
    likelihood_weight: float = 20.0  # logit, for each unit of mean log-likelihood between fully overlapping poses
    # Data: without shared points the statistic stays within about 3.
    shared_z: float = 5.0  # z
    max_shared_conflict: float = 0.2  # conflict

    # The verdict; on the same
    stop_confidence: float = 0.99  # chance, at which the search ends
    # Data: on held-out tuning rooms, 1.4% of the poses over 0.9 are wrong, and 0.9% of those over this.
    sure_confidence: float = 0.95  # chance
    failed_confidence: float = 0.6  # chance that any hypothesis is right
    alternative_odds: float = 0.05  # of a listed alternative, against the best pose
    conflict_margin: float = 0.02  # conflict, within which two poses of whole clouds are a symmetry
    free_information: float = 0.004  # information
    mirror_margin: float = 0.05  # conflict, by which a reflection must be better

    # Scale; on the same
    scan_size_ratio: float = 2.0  # of the radii of two scans of one thing, at most
    unit_factors_tried: int = 3
    scale_step: float = 1.14  # ratio, of which voting tolerates about half
    scale_icp: IcpSchedule = IcpSchedule((1.5, 1.0, 0.7, 0.5, 0.5, 0.5), 1_500)  # spacings
    stop_scale_logit: float = 6.0  # logit
    min_scale_error: float = 0.02  # relative
    # Data: the best scale between two fused fragments of one room is over 2% off for one pair in five. This reports 3
    # of 200 such pairs, and 14 of 14 pairs of `scans` that have been enlarged by 3%.
    min_scale_over_warp: float = 3.7  # ratio, of the displacement by the scale to the warp that it leaves
    min_scale_margin: float = 1.5  # logit
    scale_gain_weight: float = 10.0  # logit, for removing the whole residual

    # Refinement; on the same
    min_points: int = 100  # in an overlap or a crop, for a fit to be made
    max_match_distance: float = 2.0  # spacings
    refine_iterations: int = 3
    kernel_medians: float = 6.0  # median residuals, for a kernel that follows the noise
    gicp_voxel: float = 0.3  # spacings
    gicp_max_distance: float = 0.7  # spacings
    gicp_iterations: int = 5
    # Data: of 1,146 pairs of the tuning scenes, checking longer motions leaves 47 wrong instead of 57.
    unchecked_motion: float = 0.5  # spacings
    refine_shared_z: float = 3.0  # z; low, since matching one to one does little harm where no points are shared
    volume_roughness: float = 0.3  # spacings, above which the points fill a volume
    shared_point_noise: float = 0.3  # spacings; only the starting value
    # Data: on a surface sampled at random, about one point in ten passes this by chance.
    shared_distance_ratio: float = 0.3  # nearest distance over second nearest
    raw_points_per_voxel: int = 4  # with so many, a cloud has detail that its fine voxels have lost
    max_raw_deviation: float = 0.45  # of the raw points' spacing; rougher clouds do not gain from that detail
    # Data: started at their true poses, this keeps 796 of the 816 tuning pairs of 3DLoMatch right instead of 783.
    square_weight: float = 100.0  # information, of the angles between planes, for each squared spacing of warp
    max_residual_growth: float = 1.1  # ratio of mean squares, beyond which the last stage is discarded

    # Changes between two clouds; on `scans` and the generated parts of `benchmarks/parts.py`
    min_dense_points: int = 5_000
    change_test_points: int = 500
    stable_points: int = 8_000
    # Data: on unchanged pairs of `als_city`, `livox_hku_building`, `eth_facade` and `kitti`, a refit reaches 0.92.
    stable_gain: float = 0.85  # of the deviation, which a refit must reach
    min_wall_fraction: float = 0.2  # of the neighbourhoods, for a cloud to have thin walls

    # Exact distances; on those parts, five ModelNet meshes and the bunny
    exact_points: int = 30_000
    feature_fraction: float = 0.06  # of the points, on the thin edges and rims that alone fix some motions
    reach: float = 0.1  # radii, beyond which a point is not on the part at all
    exact_icp: IcpSchedule = IcpSchedule((0.02, 0.01, 0.005, 0.003, 0.003), 360)  # radii
    exact_final_icp: IcpSchedule = IcpSchedule((0.001, 0.001, 0.001), 1_500)  # radii
    exact_resolution: float = 0.001  # radii, within which poses are one
    exact_ranking_points: int = 1_200
    exact_ranking_scale: float = 0.003  # radii, since real parts differ from their models by more than the noise
    exact_rounds: int = 4
    exact_finalists: int = 10
    finalist_margin: float = 0.5  # mean loss, to which a misplaced point adds about 5
    weak_information: float = 0.02  # information, below which a motion is swept, and tried for being free
    sweep_steps: int = 96
    wall_probes: tuple[float, ...] = (0.005, 0.015, 0.045, 0.12)  # radii; each finds a wall up to twice as thick
    view_directions: int = 28
    min_misplaced: float = 0.02  # of the points, from which changes are looked for
    side_icp: IcpSchedule = IcpSchedule((0.03, 0.01, 0.003, 0.001, 0.001), 500)  # radii
    misplaced_weight: float = 30.0  # points on the surface, for each one off it in a side that is still clean
    min_searched_side: float = 0.2  # of the scan, for a clean side to get a search of its own
    sure_z: float = 3.0  # z
    sure_ratio: float = 1.5  # of the points that favour a pose, over those that favour its competitor
    diffuse_weight: float = 0.3  # of the z of small differences, since an edge fits the noise of points near it
    outline_weight: float = 1.5  # of the z at an outline, which few points lie at and none crosses by chance
    precision: float = 5.0  # deviations; the data must rule out every motion that moves a point farther
    max_deviation: float = 0.02  # radii; up to twice this for a scan that is so noisy

    # Laser stations and facets; on generated surveys of seeds 1 and 2, `eth_facade` and `eth_courtyard`
    min_station_points: int = 20_000
    max_facet_noise: float = 0.04  # fine voxels; rougher clouds gain nothing from their raw points
    raw_icp: IcpSchedule = IcpSchedule(
        (0.3, 0.15, 0.07, 0.03, 0.015, 0.007, 0.003, 0.0, 0.0), 12_000
    )  # spacings, at least
    plan_poses: int = 16
    station_slope: float = 2.5  # logit, for each unit in the logarithm of firm points over those in free space
    max_level_tilt: float = 1.0  # degrees, below which a pose is tried without its tilt

    # Colour; on generated walls and pipes, `apc_shelf`, `tum_fr3_cabinet`, `als_city` and `livox_hku_building`
    painted_points: int = 100_000
    colour_weight: float = 0.1  # information, that textures which agree perfectly add in all

    def __post_init__(self) -> None:
        if unknown := set(map(str, self.without)) - set(self.STAGES):
            raise unknown_name("stage", min(unknown), self.STAGES)

    def runs(self, stage: str) -> bool:
        """Callers ask only once the stage has work to do, so an ablation can tell which pairs it bears on."""
        return stage not in self.without
