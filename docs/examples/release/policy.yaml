# The gate keeps its defaults. The shadow and the canary are short, so that the example takes minutes.
version: example-1
gate:
  latency_noise_ms: 250
shadow:
  sample: 1
  min_reads: 3
canary:
  steps: [0.5, 1]
  window_seconds: 0
  min_tasks: 2
  key_workflows: [deploy]
