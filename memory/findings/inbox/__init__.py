"""Listing and dismissing alerts and findings, and the lines that are shown with them."""
