"""The wordings of planted instructions, in English and Chinese."""
