"""Takes a candidate to production: review, shadow, canary, publishing and rolling back."""
