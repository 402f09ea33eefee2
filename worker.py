"""Wires the workflows and activities into a Temporal worker."""
