"""Methods that match the samples of two sets, given a few known pairs or none."""
