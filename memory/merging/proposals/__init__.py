"""Proposals, which are writes that wait for a person: opening, reviewing, merging and rejecting them."""
