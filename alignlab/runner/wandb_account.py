"""Reaching W&B's client without prompts or crash reports."""

import os
from typing import Any


def import_wandb() -> Any:
    # Asking for W&B is not asking to send crash reports to a third party.
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    return wandb


def has_key() -> bool:
    """Whether W&B finds credentials without asking for any."""
    wandb = import_wandb()
    # `wandb.login` answers no whenever the caller has a run open, or has set the offline mode.
    from wandb.sdk.lib.wbauth import authenticate_session

    return authenticate_session(host=wandb.setup().settings.base_url, source="alignlab", prompt=False) is not None
