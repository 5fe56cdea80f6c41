"""Checks a user's function against its PyTorch reference. docs/check.md is the manual."""
