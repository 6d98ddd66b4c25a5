"""Answering a search at a version: filtering, scoring, ranking and building the hits."""
