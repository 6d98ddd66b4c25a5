"""The Django project: settings, the command line, the embedded database, the API and the web console."""

import os

# Read when numpy is first imported. One thread leaves the other cores to requests.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
