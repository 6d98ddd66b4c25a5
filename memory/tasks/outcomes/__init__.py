"""Comparing the outcomes of tasks: success rates, attribution and rollouts."""
