"""The end-to-end harness. tests/conftest.py has the quick reference."""
