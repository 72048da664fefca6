"""The scoreboard that every change to registration must pass, and the ablation of its stages."""
