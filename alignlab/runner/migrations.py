"""Bringing the settings in an older checkpoint up to today's format, so that it gives the results that it gave."""

from typing import Any

# Format 2 added settings to the baselines. Each entry holds the settings by which a format-1 recipe of that model is
# known, whatever the name of the yaml that inherited them, and the values that keep its network and loss as they were.
_BASELINES_IN_FORMAT_1: dict[str, tuple[set[str], dict[str, Any]]] = {
    "dcp, and prnet, which inherits from it": (
        {f"model.network.{name}" for name in ("neighbours", "edge_widths", "width", "heads", "hidden")},
        {"model.network.edge_offsets": True, "model.mean_pose_loss": False, "model.weight_decay": 0.0},
    ),
    "prnet": (
        {"model.network.keypoint_share", "model.discount", "model.cycle_weight", "model.feature_weight"},
        {
            "model.network.dynamic_graph": False,
            "model.network.negative_slope": 0.0,
            "model.network.detach_iterations": True,
            "model.mean_feature_loss": False,
        },
    ),
    "pointnetlk": (
        {f"model.network.{name}" for name in ("widths", "iterations", "twist_step")},
        {"model.network.test_iterations": None, "model.pose_weight": 1, "model.sum_feature_loss": False},
    ),
}
# Format 3 standardised the mixed attention. An older recipe of MA+CE or an ablation of it is known by these settings.
_MIXTURE_NETWORK = {f"model.network.{name}" for name in ("attention", "global_feature", "attention_hidden")}
# Until format 4, every registration network was tested on such a sample, whatever its yaml said.
_SAMPLE_IN_FORMAT_3 = {"model.inference.most_points": 5000, "model.inference.sample_points": 1024}


def migrate_settings(choices: dict[str, str | None], settings: dict[str, Any], stored_format: int) -> dict[str, Any]:
    """The settings of a recipe that was stored in the given format, as today's format would hold them."""
    if stored_format < 2:
        for known_by, old_values in _BASELINES_IN_FORMAT_1.values():
            if known_by <= settings.keys():
                settings = old_values | settings
        # DCP and PRNet followed the budget's schedule, which a recipe holds only under the budget's own key.
        if "model.mean_pose_loss" in settings and "budget.registration.schedule" in settings:
            settings = {"model.schedule": settings["budget.registration.schedule"]} | settings
    if stored_format < 3 and settings.keys() >= _MIXTURE_NETWORK:
        settings = {"model.network.standardised": False} | settings
    if stored_format < 4:
        # The test pairs followed the run's seed.
        settings = {"test_seed": settings.get("data.seed", settings.get("seed", 0))} | settings
        is_network = "optimizer" in choices or any(
            key.startswith(("model.network.", "model.learning_")) for key in settings
        )
        if is_network and settings.get("model.task") == "registration":
            settings = _SAMPLE_IN_FORMAT_3 | settings
    # Until release 0.4.0, SGD clipped at the model's limit and its recipes had no such key.
    if choices.get("optimizer") == "sgd":
        settings = {"optimizer.max_gradient_norm": None} | settings
    return settings
