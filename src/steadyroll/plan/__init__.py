"""Pure decisions: no clock, no network."""
