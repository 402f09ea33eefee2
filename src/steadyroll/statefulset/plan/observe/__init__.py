"""Joins the snapshot, the settings and the ledger into the `View` from which stages decide."""
