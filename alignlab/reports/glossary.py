"""What each built-in task's metrics mean, with their units, for the pages and the printed results."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

# By task, and then by a metric's name or a pattern of names. The first that fits counts.
_MEANINGS = {
    "registration": {
        "rmse": "mean distance of the source's points from their true places, in the data's unit",
        "median_rmse": "the median of that error over the pairs, where rmse is its mean",
        "recall": "share of the pairs whose pose is right, by the dataset's tolerance",
        "rotation_error": "mean angle from the true rotation, in degrees",
        "translation_error": "mean distance of the source's centroid from its true place, in the data's unit",
        "milliseconds": "the method's mean time for a pair",
        "refined_rmse": "rmse after fine registration",
        "refined_recall": "recall after fine registration",
        "listed_recall": "refined recall, also counting the alternatives of an ambiguous verdict",
        "sure": "share of the pairs with the verdict sure",
        "sure_but_wrong": "share of the pairs with that verdict and a wrong pose",
        "inlier_ratio": "mean share of a pair's matches that the true pose brings within the inlier distance",
        "feature_match_recall": "share of the pairs with an inlier ratio over 5%",
        "inlier_ratio_scene_mean": "mean of the scenes' inlier ratios",
        "feature_match_recall_scene_mean": "mean of the scenes' feature-match recalls",
        "rotation_error_of_right": "mean angle from the true rotation over the right pairs, in degrees",
        "translation_error_of_right": "mean error of the translation over the right pairs, in the data's unit",
        "recall_in_*": "recall in this scene",
        "recall_scene_mean": "mean of the scenes' recalls, which is the literature's figure",
        "recall_reporting_mean": "mean recall of the scenes that guided no setting",
        "recall_over_30_overlap": "recall of the pairs that overlap by over 30%",
        "refined_recall_scene_mean": "mean of the scenes' recalls after fine registration",
        "refined_recall_reporting_mean": "mean refined recall of the scenes that guided no setting",
        "refined_recall_over_30_overlap": "refined recall of the pairs that overlap by over 30%",
        "sure_among_right": "share of the right poses that are called sure",
        "failed_among_right": "share of the right poses that are called failed",
        "wrong_among_sure": "share of the sure poses that are wrong",
        "calibration_error": "mean gap between the confidence and the share that is right, from 0 to 1",
    },
    "merging": {
        "groups": "mean number of separate groups in which a scene's scans end",
        "seconds": "the method's mean time for a scene",
        "*_recall_in_*": "recall of this list's pairs in this scene",
        "*_recall": "share of this list's pairs whose two scans are joined in the right relative pose",
        "*_recall_scene_mean": "mean of the scenes' recalls of this list's pairs",
        "*_recall_reporting_mean": "mean recall of this list's pairs in the scenes that guided no setting",
        "*_wrong_among_joined": "share of this list's joined pairs whose relative pose is wrong",
    },
    "clustering": {
        "accuracy": "share of the samples in the right cluster, with each cluster matched to one class",
        "nmi": "normalised mutual information of clusters and classes: 0 is none, 1 is full agreement",
        "ari": "adjusted Rand index: 0 is chance, 1 is full agreement",
        "seconds": "the method's mean time for one set of samples",
    },
    "alignment": {
        "angle_error": "mean error of a match's angle, in degrees, without the anchors",
        "accuracy": "share of the matches within the tolerance or in the right class, without the anchors",
        "exact": "share of the samples that are matched to their own partner",
        "foscttm": "share of the other set that lies closer than the true partner: 0 is perfect, 0.5 is chance",
        "angle_error_with_anchors": "angle_error with the anchors counted, in degrees",
        "accuracy_with_anchors": "accuracy with the anchors counted",
        "cpu_seconds": "the method's median CPU time for one alignment",
    },
    "scenes": {
        "accuracy": "share of the test images labelled right; for a classifier, the mean over the classes",
        "estimate": "the accuracy that cross-validation on the training images predicted",
        "accuracy_with_unknown": "accuracy with the label unknown counted as wrong",
        "silhouette": "how far apart the clusters lie, from -1 to 1, by squared distance",
        "clusters": "mean number of clusters found",
    },
}


def metric_meanings(task: str, metrics: Iterable[str]) -> dict[str, str]:
    """By the names given, with or without `test/`. A user's own metric has no entry."""
    meanings: dict[str, str] = {}
    for name in metrics:
        for pattern, meaning in _MEANINGS.get(task, {}).items():
            if fnmatchcase(name.removeprefix("test/"), pattern):
                meanings.setdefault(name, meaning)
    return meanings
