"""Tests that read our files with other people's programs."""
