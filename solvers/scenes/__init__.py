"""Scene classification with visual codebooks, Fisher vectors or pretrained features."""
