"""The planner's stages, one file each. `planner.STAGES` has their order."""
