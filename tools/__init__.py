"""Scripts for working on Pastview itself."""
