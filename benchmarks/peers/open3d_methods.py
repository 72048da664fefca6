"""Open3D's RANSAC, FGR and ICP."""

import numpy as np
import open3d
from open3d.pipelines import registration

from alignlab.core.poses import Points, Pose
from alignlab.io.clouds import Cloud
from alignlab.io.clouds.fields import RGB
from benchmarks.peers import Answer, length_of

open3d.utility.set_verbosity_level(open3d.utility.VerbosityLevel.Error)

Described = tuple[open3d.geometry.PointCloud, registration.Feature]
# In voxels. The tutorial refines on every point, which would make the peer slow on depth frames for no gain.
FINE_VOXEL, FINE_DISTANCE = 0.4, 0.8


def ransac(source: Points, target: Points, size: float, widen: float) -> Answer:
    """FPFH, RANSAC and point-to-plane ICP; at `widen` 1, in the proportions of Open3D's tutorial."""
    voxel = length_of(source, target, size)
    open3d.utility.random.seed(0)
    coarse = coarse_pose(described(source, voxel, widen), described(target, voxel, widen), voxel)
    return Answer(fine_pose(thinned(source, FINE_VOXEL * voxel), with_planes(target, voxel), coarse, voxel))


def coarse_pose(source: Described, target: Described, voxel: float) -> Pose:
    (moving, moving_features), (fixed, fixed_features) = source, target
    found = registration.registration_ransac_based_on_feature_matching(
        *(moving, fixed, moving_features, fixed_features),
        mutual_filter=True,
        max_correspondence_distance=1.5 * voxel,
        checkers=[
            registration.CorrespondenceCheckerBasedOnEdgeLength(0.9),
            registration.CorrespondenceCheckerBasedOnDistance(1.5 * voxel),
        ],
        criteria=registration.RANSACConvergenceCriteria(100_000, 0.999),
    )
    return np.array(found.transformation)


def with_planes(points: Points, voxel: float) -> open3d.geometry.PointCloud:
    cloud = thinned(points, FINE_VOXEL * voxel)
    cloud.estimate_normals(open3d.geometry.KDTreeSearchParamHybrid(2 * voxel, 30))
    return cloud


def fine_pose(moving: open3d.geometry.PointCloud, fixed: open3d.geometry.PointCloud, start: Pose, voxel: float) -> Pose:
    to_planes = registration.TransformationEstimationPointToPlane()
    return np.array(
        registration.registration_icp(moving, fixed, FINE_DISTANCE * voxel, start, to_planes).transformation
    )


def fgr(source: Points, target: Points, size: float, widen: float) -> Answer:
    voxel = length_of(source, target, size)
    open3d.utility.random.seed(0)
    moving, moving_features = described(source, voxel, widen)
    fixed, fixed_features = described(target, voxel, widen)
    option = registration.FastGlobalRegistrationOption(maximum_correspondence_distance=0.5 * voxel)
    found = registration.registration_fgr_based_on_feature_matching(
        moving, fixed, moving_features, fixed_features, option
    )
    return Answer(np.array(found.transformation))


def point_icp(source: Points, target: Points, size: float) -> Answer:
    method = registration.TransformationEstimationPointToPoint()
    return _icp(_cloud(source), _cloud(target), length_of(source, target, size), method)


def plane_icp(source: Points, target: Points, size: float) -> Answer:
    fixed = _cloud(target)
    fixed.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(20))
    method = registration.TransformationEstimationPointToPlane()
    return _icp(_cloud(source), fixed, length_of(source, target, size), method)


def _cloud(points: Points) -> open3d.geometry.PointCloud:
    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))


def thinned(points: Points, voxel: float) -> open3d.geometry.PointCloud:
    return _cloud(points).voxel_down_sample(voxel)


def described(points: Points, voxel: float, widen: float) -> Described:
    cloud = thinned(points, voxel)
    cloud.estimate_normals(open3d.geometry.KDTreeSearchParamHybrid(2 * widen * voxel, 30))
    # FPFH depends on the normals' signs. The tutorial's files bring their own; these clouds have none.
    cloud.orient_normals_towards_camera_location(cloud.get_center())
    neighbourhood = open3d.geometry.KDTreeSearchParamHybrid(5 * widen * voxel, round(100 * widen))
    return cloud, registration.compute_fpfh_feature(cloud, neighbourhood)


def _icp(
    moving: open3d.geometry.PointCloud,
    fixed: open3d.geometry.PointCloud,
    distance: float,
    method: registration.TransformationEstimation,
) -> Answer:
    criteria = registration.ICPConvergenceCriteria(max_iteration=100)
    found = registration.registration_icp(moving, fixed, distance, np.eye(4), method, criteria)
    return Answer(np.array(found.transformation))


def coloured_icp(source: Cloud, target: Cloud, guess: Pose) -> Pose:
    """At the three scales of Open3D's tutorial, which are in metres."""
    clouds = [open3d.geometry.PointCloud(open3d.utility.Vector3dVector(each.points)) for each in (source, target)]
    for cloud, given in zip(clouds, (source, target), strict=True):
        cloud.colors = open3d.utility.Vector3dVector(np.column_stack([given.fields[name] for name in RGB]) / 255)
    for voxel, iterations in ((0.04, 50), (0.02, 30), (0.01, 14)):
        moving, fixed = (cloud.voxel_down_sample(voxel) for cloud in clouds)
        for cloud in (moving, fixed):
            cloud.estimate_normals(open3d.geometry.KDTreeSearchParamHybrid(2 * voxel, 30))
        criteria = registration.ICPConvergenceCriteria(1e-6, 1e-6, iterations)
        estimation = registration.TransformationEstimationForColoredICP()
        guess = registration.registration_colored_icp(moving, fixed, voxel, guess, estimation, criteria).transformation
    return np.array(guess)
