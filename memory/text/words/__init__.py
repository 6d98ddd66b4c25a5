"""Splits text in any script into words, and turns the words into the terms of keyword search."""
