#!/usr/bin/env python
"""Pastview's commands, beside Django's own."""

from console.cli import manage

if __name__ == "__main__":
    manage()
