"""The stages that `planner.STAGES` asks in order."""
