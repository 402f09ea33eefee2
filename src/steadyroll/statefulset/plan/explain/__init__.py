"""Words for people: why a rollout waits, its progress and its warnings."""
